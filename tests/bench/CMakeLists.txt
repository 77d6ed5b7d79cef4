add_executable(bench_routing routing.c)
target_link_libraries(bench_routing PRIVATE unit_support twinsm_io)
