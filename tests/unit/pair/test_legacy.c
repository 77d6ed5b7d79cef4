/* What a deposed master tells its successor. */
#include "replication/codec.h"
#include "replication/legacy.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/line.h"

enum {
	PORT = 7
};

struct estate {
	struct state *state;
	struct legacy *legacy;
	struct change_sink observer;
	unsigned groups, ports, ports_owed_reregister;
};

static void note(void *context, const struct change *change)
{
	struct estate *estate = context;

	legacy_note(estate->legacy, estate->state, change);
}

/* Three changes: a LID, a group, and a member of it. */
static void rule(struct estate *estate)
{
	*estate = (struct estate){ state_new(), legacy_new(), .observer = { note, estate } };
	state_observe(estate->state, &estate->observer);
	state_put_endpoint(estate->state, &(struct endpoint_fact){ PORT, .lid = 1 });
	state_put_group(estate->state, &(struct group_fact){ .mlid = MLID_FIRST });
	state_put_member(estate->state,
			 &(struct member_fact){ MLID_FIRST, PORT, PORT, .join_state = 1 });
}

static void inherit(void *context, const struct change *change)
{
	struct estate *estate = context;

	estate->groups += change->kind == FACT_GROUP;
	estate->ports += change->kind == FACT_ENDPOINT;
	estate->ports_owed_reregister +=
		change->kind == FACT_ENDPOINT && change->endpoint.owes_reregister;
}

static void expect_legacy(struct estate *estate, unsigned groups, unsigned ports, unsigned owed)
{
	struct line line;

	line_init(&line);
	legacy_send(estate->legacy, estate->state, &line.link);
	for (Pb__Frame *frame; (frame = line_take(&line)); frame_free(frame))
		assert_true(codec_decode(frame->legacy.data, frame->legacy.len,
					 &(struct change_sink){ inherit, estate }) > 0);
	state_unobserve(estate->state, &estate->observer);
	state_free(estate->state);
	legacy_free(estate->legacy);
	assert_int_equal(estate->groups, groups);
	assert_int_equal(estate->ports, ports);
	assert_int_equal(estate->ports_owed_reregister, owed);
}

TEST(what_was_given_out_alone_is_passed_on)
{
	struct estate estate;

	rule(&estate);
	legacy_settle(estate.legacy, 0, 3);
	expect_legacy(&estate, 1, 1, 1);
}

TEST(what_the_twin_has_is_not)
{
	struct estate estate;

	rule(&estate);
	legacy_settle(estate.legacy, 2, 3);
	expect_legacy(&estate, 0, 1, 1);
}

static void leave_alone(struct estate *estate, bool in_service)
{
	rule(estate);
	state_put_endpoint(estate->state,
			   &(struct endpoint_fact){ PORT, .lid = 1, .in_service = in_service });
	state_remove_member(estate->state,
			    &(struct member_fact){ MLID_FIRST, PORT, PORT, .join_state = 0 });
	legacy_settle(estate->legacy, estate->state->serial - 1, estate->state->serial);
}

TEST(a_leave_is_passed_on_unless_its_port_had_gone)
{
	struct estate estate;

	leave_alone(&estate, true);
	expect_legacy(&estate, 0, 1, 1);
	leave_alone(&estate, false);
	expect_legacy(&estate, 0, 0, 0);
}

TEST(what_no_client_was_told_is_not_passed_on)
{
	struct estate estate;

	rule(&estate);
	legacy_settle(estate.legacy, 1, 0);
	expect_legacy(&estate, 0, 0, 0);
}

TEST(a_later_term_in_which_nothing_was_committed_does_not_erase_it)
{
	struct estate estate;

	rule(&estate);
	legacy_settle(estate.legacy, 0, 3);
	legacy_settle(estate.legacy, 0, 0);
	expect_legacy(&estate, 1, 1, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_was_given_out_alone_is_passed_on),
		cmocka_unit_test(what_the_twin_has_is_not),
		cmocka_unit_test(a_leave_is_passed_on_unless_its_port_had_gone),
		cmocka_unit_test(what_no_client_was_told_is_not_passed_on),
		cmocka_unit_test(a_later_term_in_which_nothing_was_committed_does_not_erase_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
