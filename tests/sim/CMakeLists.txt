# Each test_*.c is a program of named scenarios, campaign.c plays random ones, and scale.c big ones.
# Everything else here is the simulator.
file(GLOB programs CONFIGURE_DEPENDS test_*.c campaign.c scale.c)
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${programs})

add_library(simulator STATIC ${sources})
target_link_libraries(simulator PUBLIC twinsm_core)
# A fuzzer has no use for paths through the simulator, and tracing them slows every run.
if(TWINSM_SANITIZE MATCHES "fuzzer-no-link")
  target_compile_options(simulator PRIVATE -fno-sanitize=fuzzer-no-link)
endif()

foreach(source ${programs})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE simulator)
  if(name MATCHES "^test_")
    add_test(NAME sim_${name} COMMAND ${name})
    add_test(NAME one_seed/${name} COMMAND ${name} --seeds 1 CONFIGURATIONS quick)
  endif()
endforeach()

add_test(NAME sim_campaign COMMAND campaign --seeds 500 --jobs 1)
# On most seeds one of its two masters yields at once.
add_test(NAME sim_test_fence_many_seeds
         COMMAND test_fence --only standby_serves_its_own_host_unseen --seeds 60)
# Few fabrics have such a loop, and the test is void unless one of these does.
add_test(NAME sim_test_first_start_many_seeds
         COMMAND test_first_start --only routes_that_loop_with_the_trees_are_replaced --seeds 200
                 --trace 1)
set_tests_properties(sim_test_first_start_many_seeds PROPERTIES PASS_REGULAR_EXPRESSION
                     "form a credit loop with multicast.*\n1 of 1 scenarios passed")
