# Each test_*.c is a program of named scenarios. Everything else here is the simulator.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${tests})

add_library(simulator STATIC ${sources})
target_link_libraries(simulator PUBLIC twinsm_core)

foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE simulator)
endforeach()
