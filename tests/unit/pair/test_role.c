/* role_step: every state by every event. */
#include "ha/role.h"
#include "tests/unit/cmocka_all.h"

enum {
	OLD_GUID = 7,
	NEW_GUID,
	NOW_US = 1000,
};

/* A column for each enum role_state, in its order. A dot is an event that does not fit. */
static const char state_letters[] = "DSNMRYX";
/* clang-format off */
static const char *const next_states[] = {
	/* Discovering, Standby, Not active, Master, dRaining, Yielded, stopped (X) */
	[EVENT_NONE]            = ".......",
	[EVENT_MASTER_FOUND]    = "SSS..S.",
	[EVENT_MASTER_LOST]     = ".DD....",
	[EVENT_SUPERSEDED]      = ".......",
	[EVENT_DISABLED]        = ".NN....",
	[EVENT_ELECTED]         = "MM.....",
	[EVENT_FENCED]          = "...DD..",
	[EVENT_DEPOSED]         = "...DD..",
	[EVENT_RESIGNED]        = "...DD..",
	[EVENT_OUTRANKED]       = "...SS..",
	[EVENT_READDRESSED]     = "...M...",
	[EVENT_HANDOVER_BEGUN]  = "...R...",
	[EVENT_DRAINED]         = "....Y..",
	[EVENT_HANDOVER_FAILED] = "....MD.",
	[EVENT_GUARD_PASSED]    = ".......",
	[EVENT_STOP_REQUESTED]  = ".......",
	[EVENT_STOPPED]         = "XXX....",
};
/* clang-format on */

static unsigned step(struct role *role, enum role_event_type type)
{
	return role_step(role, &(struct role_event){ type, NEW_GUID, .cause = TAKEOVER_CRASH },
			 NOW_US);
}

static void check_step(enum role_state state, enum role_event_type type)
{
	bool has_master = state == ROLE_STANDBY || state == ROLE_NOT_ACTIVE;
	const struct role before = { state, .master_guid = has_master ? OLD_GUID : 0 };
	struct role role = before;
	char letter = next_states[type][state];
	unsigned actions = step(&role, type);
	bool ends_term = role_is_master(&before) &&
			 (!role_is_master(&role) || (type == EVENT_READDRESSED && letter != '.'));

	assert_int_equal(role.is_stopping, type == EVENT_STOP_REQUESTED);
	assert_int_equal(role.has_passed_guard, type == EVENT_GUARD_PASSED);
	assert_int_equal(role.terms_ended, ends_term);
	if (letter == '.') {
		assert_int_equal(role.state, state);
		assert_int_equal(role.master_guid, before.master_guid);
		assert_int_equal(actions + role.since_us, 0);
		return;
	}
	assert_int_equal(state_letters[role.state], letter);
	assert_int_equal(role.since_us, NOW_US);
	assert_int_equal(!!(actions & DO_END_TERM), ends_term);
	assert_int_equal(!!(actions & DO_BEGIN_TERM),
			 (!role_is_master(&before) || ends_term) && letter == 'M');
	assert_int_equal(!!(actions & DO_STAND_BY), letter == 'S');
	assert_int_equal(!!(actions & DO_DRAIN), letter == 'R');
	assert_int_equal(!!(actions & DO_SEND_HANDOVER),
			 ends_term && letter != 'D' && letter != 'M');
	assert_int_equal(!!(actions & DO_RESTART_SEARCH), type != EVENT_READDRESSED &&
								  type != EVENT_HANDOVER_BEGUN &&
								  type != EVENT_HANDOVER_FAILED);
	if (letter == 'N' || letter == 'X')
		assert_int_equal(role.master_guid, before.master_guid);
	else
		assert_int_equal(role.master_guid, letter == 'S' ? NEW_GUID : 0);
}

TEST(each_event_takes_each_state_to_the_next_with_the_actions_for_it)
{
	for (enum role_event_type type = 0; type < G_N_ELEMENTS(next_states); type++)
		for (enum role_state state = 0; state_letters[state]; state++)
			check_step(state, type);
}

static enum last_term last_term_after(enum role_event_type first, enum role_event_type second)
{
	struct role role = { .state = ROLE_DRAINING };

	step(&role, first);
	step(&role, second);
	return role.last_term;
}

/* LAST_TERM_LATEST lets a twin take over quietly with no lease. */
TEST(our_log_is_the_latest_only_until_another_master_is_known)
{
	assert_int_equal(last_term_after(EVENT_RESIGNED, EVENT_NONE), LAST_TERM_LATEST);
	assert_int_equal(last_term_after(EVENT_DRAINED, EVENT_HANDOVER_FAILED), LAST_TERM_LATEST);
	assert_int_equal(last_term_after(EVENT_FENCED, EVENT_NONE), LAST_TERM_FENCED);
	assert_int_equal(last_term_after(EVENT_DEPOSED, EVENT_NONE), LAST_TERM_SUPERSEDED);
	assert_int_equal(last_term_after(EVENT_OUTRANKED, EVENT_NONE), LAST_TERM_SUPERSEDED);
	assert_int_equal(last_term_after(EVENT_RESIGNED, EVENT_SUPERSEDED), LAST_TERM_SUPERSEDED);
	assert_int_equal(last_term_after(EVENT_DRAINED, EVENT_MASTER_FOUND), LAST_TERM_SUPERSEDED);
}

TEST(the_cause_lasts_from_the_loss_of_a_master_to_the_end_of_our_term)
{
	struct role role = { .state = ROLE_DISCOVERING };

	step(&role, EVENT_MASTER_FOUND);
	step(&role, EVENT_MASTER_LOST);
	assert_int_equal(role.cause, TAKEOVER_CRASH);
	assert_int_equal(role.last_master_guid, NEW_GUID);
	step(&role, EVENT_ELECTED);
	assert_int_equal(role.cause, TAKEOVER_CRASH);
	step(&role, EVENT_FENCED);
	assert_int_equal(role.cause, TAKEOVER_ELECTION);
}

TEST(sm_info_shows_a_handover_as_master_and_then_standby)
{
	struct role role = { .state = ROLE_DISCOVERING };

	assert_int_equal(role_sm_state(&role), SM_DISCOVERING);
	step(&role, EVENT_ELECTED);
	step(&role, EVENT_HANDOVER_BEGUN);
	assert_int_equal(role_sm_state(&role), SM_MASTER);
	step(&role, EVENT_DRAINED);
	assert_int_equal(role_sm_state(&role), SM_STANDBY);
	step(&role, EVENT_MASTER_FOUND);
	assert_int_equal(role_sm_state(&role), SM_STANDBY);
	step(&role, EVENT_DISABLED);
	assert_int_equal(role_sm_state(&role), SM_NOT_ACTIVE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_event_takes_each_state_to_the_next_with_the_actions_for_it),
		cmocka_unit_test(our_log_is_the_latest_only_until_another_master_is_known),
		cmocka_unit_test(the_cause_lasts_from_the_loss_of_a_master_to_the_end_of_our_term),
		cmocka_unit_test(sm_info_shows_a_handover_as_master_and_then_standby),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
