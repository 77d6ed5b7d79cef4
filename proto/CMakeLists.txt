find_program(PROTOC_C protoc-c REQUIRED)

set(generated state.pb-c.c state.pb-c.h peer.pb-c.c peer.pb-c.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/state.proto ${CMAKE_CURRENT_SOURCE_DIR}/peer.proto
  DEPENDS state.proto peer.proto)

add_library(twinsm_proto STATIC ${generated})
target_include_directories(twinsm_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(twinsm_proto PUBLIC PkgConfig::PROTOBUF_C)
