# With fuzzer-no-link among the sanitizers these are libFuzzer programs, which tests/fuzz/run starts.
# Otherwise each is a test that replays the inputs in findings/NAME, which once broke something.
function(fuzz_target name source)
  add_executable(fuzz_${name} ${source} fuzz.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  if(TWINSM_SANITIZE MATCHES "fuzzer-no-link")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    file(GLOB findings CONFIGURE_DEPENDS findings/${name}/*)
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} ${findings})
  endif()
endfunction()

fuzz_target(options config.c unit_support)
foreach(option partition_config_file qos_policy_file node_name_map_name guid2lid_file
               root_guid_file lfts_file)
  fuzz_target(${option} config.c unit_support)
  target_compile_definitions(fuzz_${option} PRIVATE FILE_OPTION="${option}")
endforeach()
fuzz_target(sa sa.c unit_support)
fuzz_target(store store.c twinsm_io)
