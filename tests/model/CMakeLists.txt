# The model has no code to sanitize.
if(TWINSM_SANITIZE)
  return()
endif()

function(add_model_test name)
  add_test(NAME model/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
endfunction()

add_model_test(holds holds)
add_model_test(needs_the_lease nothing_lost -DNO_LEASE)
add_model_test(needs_the_fence one_writer -DNO_FENCE)
add_model_test(needs_time_to_elect a_master_in_the_end -DCALM=1)
add_model_test(takes_over_quietly no_quiet_takeover -DWITNESS)
