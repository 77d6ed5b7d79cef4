# Each test_*.py is a unittest module that runs the programs on an ibsim of its own.
# Debian's own comes first, since only it sees Debian's modules.
find_program(PYTHON3 python3 HINTS /usr/bin REQUIRED)
pkg_check_modules(UMAD REQUIRED IMPORTED_TARGET libibumad)

add_executable(sa_client sa_client.c)
target_link_libraries(sa_client PRIVATE PkgConfig::UMAD PkgConfig::GLIB)

file(GLOB tests CONFIGURE_DEPENDS test_*.py)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_test(NAME system/${name}
           COMMAND ${PYTHON3} -m unittest --buffer --verbose tests.system.${name}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(system/${name} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "Ran 0 tests"
                       ENVIRONMENT TWINSM_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# With the default dead time, a twin that waits for a core would pass for one that hangs.
set_tests_properties(system/test_failover PROPERTIES RUN_SERIAL ON LABELS alone)
