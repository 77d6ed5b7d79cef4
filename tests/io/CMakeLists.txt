# The I/O around the core, on real sockets and files. Each test_*.c is a program.
add_library(io_support STATIC world.c)
target_link_libraries(io_support PUBLIC twinsm_io PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE io_support)
  add_test(NAME io/${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(io/${name} PROPERTIES TIMEOUT 120)
endforeach()
target_sources(test_store PRIVATE store_fixture.c)
target_sources(test_store_writes PRIVATE store_fixture.c)
target_sources(test_umad_port PRIVATE fake_umad.c)
target_sources(test_link_wait PRIVATE fake_umad.c)

# The reloader runs on a fake clock, and the test stands in for the twin around it.
target_link_libraries(test_reloader PRIVATE unit_support)
foreach(function twin_get_status twin_tell_peer twin_config_changed drill_rpc_is_busy
                 twin_config_obstacle commands_run)
  target_link_options(test_reloader PRIVATE LINKER:--defsym=__wrap_${function}=fake_${function}
                      LINKER:--wrap=${function})
endforeach()
