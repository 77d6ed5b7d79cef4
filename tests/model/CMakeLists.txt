# The model has no code to sanitize.
if(TWINSM_SANITIZE)
  return()
endif()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)

function(add_model_test name)
  add_test(NAME model/${name} COMMAND ${check} ${ARGN})
endfunction()

function(add_deep_model_test name)
  add_test(NAME model/${name} COMMAND ${check} ${ARGN} CONFIGURATIONS full)
  set_tests_properties(model/${name} PROPERTIES LABELS full ENVIRONMENT CFLAGS=-O1)
endfunction()

function(add_row_control row)
  add_model_test(needs/${row} ${ARGN} -DIGNORED=${row})
endfunction()

set(lid -DMASTER_SM_LID)
# Completed by the faults that follow the loss of the Ethernet.
set(no_link -DLASTING=LINK_RESET -DFAULTS=LINK_RESET)
set(mute_master ${no_link},MUTE_PORT+AT_0,MUTE_SWITCH+AT_0,POWER_LOSS)
set(unseen_term ${no_link},HANG+AT_0,FABRIC_SPLIT+AT_1,CRASH+AT_1)
set(quick_return ${no_link},FABRIC_SPLIT,CRASH)
set(failed_handover -DFAULTS=HANDOVER,LINK_RESET,CRASH+AT_1)

add_model_test(holds/one_fault holds -DLATE_HEARTBEATS)
add_model_test(holds/one_fault/lid holds -DLATE_HEARTBEATS ${lid})
add_model_test(holds/handover holds -DFAULTS=HANDOVER,ANY)
add_model_test(holds/handover/lid holds -DFAULTS=HANDOVER,ANY ${lid})
add_model_test(holds/failed_handover holds ${failed_handover})
add_model_test(holds/mute_master holds ${mute_master})
add_model_test(holds/mute_master/lid holds ${mute_master} ${lid})
add_model_test(holds/quick_return holds ${quick_return})
add_deep_model_test(holds/two_faults holds -DFAULTS=ANY,ANY -DLATE_HEARTBEATS)
add_deep_model_test(holds/two_faults/lid holds -DFAULTS=ANY,ANY ${lid})
add_deep_model_test(holds/no_link holds ${no_link},ANY,ANY)
add_deep_model_test(holds/no_link/lid holds ${no_link},ANY,ANY ${lid})
add_deep_model_test(holds/unseen_term holds ${unseen_term})

# Negative controls. The faults of each are among those of a search above.
add_row_control(UNPLANNED_TAKEOVER tables_repaired -DFAULTS=CRASH)
add_model_test(needs/STALL tables_repaired ${unseen_term} -DIGNORED=STALL,SPLIT,PEER_RESTARTED)
add_row_control(PEER_TERM_ENDED tables_repaired -DFAULTS=FABRIC_SPLIT+AT_1,STEP_DOWN+AT_1)
add_row_control(PEER_VANISHED tables_repaired -DFAULTS=FABRIC_SPLIT+AT_1,POWER_LOSS+AT_1)
add_row_control(OTHER_MASTER tables_repaired ${no_link},MUTE_PORT,MUTE_SWITCH)
add_row_control(SPLIT tables_repaired ${quick_return})
add_row_control(FOREIGN_SM_LID nothing_lost ${mute_master})
add_row_control(CUT_OFF nothing_lost ${no_link},FABRIC_SPLIT+AT_0,POWER_LOSS+AT_1 ${lid})
add_row_control(DIVERGENT_WRITES nothing_lost -DFAULTS=HANG+AT_0,HANG+AT_1)
add_row_control(PORT_UNFENCED nothing_lost ${mute_master})
add_row_control(SM_LID_REROUTED nothing_lost ${mute_master} ${lid})
add_row_control(FENCE_LATE nothing_lost ${mute_master})

add_model_test(needs/lease nothing_lost -DFAULTS=LINK_RESET,CRASH -DNO_LEASE)
add_model_test(needs/handover_lease nothing_lost ${failed_handover} -DNO_HANDOVER_LEASE)
add_model_test(needs/fence one_writer -DFAULTS=LINK_RESET,LOST_POLL -DNO_FENCE)
add_model_test(needs/switch_fence nothing_lost ${no_link},MUTE_PORT+AT_0,POWER_LOSS
               -DNO_SWITCH_FENCE)
add_model_test(needs/host_check nothing_lost ${mute_master} -DNO_HOST_CHECK)
add_model_test(needs/doubt_after_lease nothing_lost ${no_link},MUTE_PORT+AT_1,FABRIC_SPLIT+AT_0
               -DNO_DOUBT_AFTER_LEASE)
add_model_test(needs/audit_after_fence tables_repaired ${no_link},MUTE_PORT+AT_0,MUTE_PORT+AT_1
               -DNO_AUDIT_AFTER_FENCE)
add_model_test(needs/time_to_elect a_master_in_the_end -DFAULTS=POWER_LOSS -DCALM=1)

# The checks do not hold merely because every takeover ends in reregistration.
add_model_test(quiet/takeover no_quiet_takeover -DFAULTS=CRASH -DWITNESS=UNPLANNED)
add_model_test(quiet/takeover/lid no_quiet_takeover -DFAULTS=CRASH -DWITNESS=UNPLANNED ${lid})
add_model_test(quiet/handover no_quiet_takeover -DFAULTS=HANDOVER -DWITNESS=PLANNED)
add_model_test(quiet/taken_back no_quiet_takeover -DFAULTS=HANDOVER,CRASH+AT_1 -DWITNESS=TAKEN_BACK)

# A burst in which the design is known to fail.
set(mute_successor ${no_link},FABRIC_SPLIT+AT_1,MUTE_PORT+AT_1,MUTE_SWITCH+AT_1)
add_deep_model_test(limit/unfinished_takeover nothing_lost ${mute_successor})
add_deep_model_test(limit/unfinished_takeover/lid nothing_lost ${mute_successor} ${lid})
