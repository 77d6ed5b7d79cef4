# With fuzzer-no-link among the sanitizers these are libFuzzer programs, which tests/fuzz/run starts.
# Otherwise each is a test that replays its seeds, and findings/NAME, which once broke something.
set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
add_custom_target(fuzzers)

function(fuzz_target name source)
  add_executable(fuzz_${name} ${source} fuzz.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
  if(TWINSM_SANITIZE MATCHES "fuzzer-no-link")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${seeds}/${name} findings/${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(fuzz/${name} PROPERTIES FIXTURES_REQUIRED seeds)
  endif()
endfunction()

function(fuzz_config name)
  fuzz_target(${name} config.c unit_support)
  list(JOIN ARGN , options)
  target_compile_definitions(fuzz_${name} PRIVATE FILE_OPTIONS=${options})
endfunction()

fuzz_config(options NULL)
fuzz_config(partitions [["partition_config_file"]])
fuzz_config(qos [["qos_policy_file"]])
fuzz_config(lists [["node_name_map_name"]] [["guid2lid_file"]] [["root_guid_file"]] [["lfts_file"]]
            [["guid2mkey_file"]] [["neighbors_file"]] [["guid_routing_order_file"]]
            [["port_search_ordering_file"]])
fuzz_target(dump dump.c unit_support)
fuzz_target(sa sa.c unit_support)
fuzz_target(store store.c twinsm_io)
fuzz_target(api api.c twinsm_io unit_support)
fuzz_target(control control.c twinsm_io unit_support)
target_sources(fuzz_control PRIVATE ../io/fake_umad.c)

add_library(fuzz_pair STATIC pair.c)
target_link_libraries(fuzz_pair PUBLIC simulator)
foreach(name smp peer state)
  fuzz_target(${name} ${name}.c fuzz_pair unit_support)
endforeach()

# The unit tests save the inputs that they make, and these targets what they see on the empty input.
set(seeders fuzz_api fuzz_control fuzz_smp fuzz_peer fuzz_state)
file(GLOB unit_tests CONFIGURE_DEPENDS ../unit/config/test_*.c ../unit/sa/test_*.c ../unit/dump/test_dump.c)
foreach(source ${unit_tests})
  cmake_path(GET source STEM name)
  list(APPEND seeders ${name})
endforeach()
add_dependencies(fuzzers ${seeders})
list(TRANSFORM seeders REPLACE ".+" "$<TARGET_FILE:\\0>")
add_test(NAME fuzz/seeds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_seeds ${seeds} ${seeders}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(fuzz/seeds PROPERTIES FIXTURES_SETUP seeds)
