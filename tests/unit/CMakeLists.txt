# Each test_*.c is a program. Everything else here is shared by them.
pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS test_*.c)
file(GLOB_RECURSE support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support ${tests})

add_library(unit_support STATIC ${support})
target_link_libraries(unit_support PUBLIC twinsm_core PkgConfig::CMOCKA PkgConfig::IBMAD)
# For iba/ib_types.h, which includes its neighbours without the infiniband/ prefix.
find_path(IB_TYPES_DIR iba/ib_types.h PATH_SUFFIXES infiniband REQUIRED)
target_include_directories(unit_support SYSTEM PUBLIC ${IB_TYPES_DIR})

foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME unit/${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
