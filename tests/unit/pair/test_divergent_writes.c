/* What a deposed master tells its successor. */
#include "replication/codec.h"
#include "replication/divergent_writes.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/line.h"

enum {
	PORT = 7
};

struct estate {
	struct state *state;
	struct divergent_writes *divergent_writes;
	struct change_sink observer;
	unsigned groups, ports, ports_owed_reregister;
};

static void note(void *context, const struct change *change)
{
	struct estate *estate = context;

	divergent_writes_note(estate->divergent_writes, estate->state, change);
}

/* Three changes: a LID, a group, and a member of it. */
static void rule(struct estate *estate)
{
	*estate = (struct estate){ state_new(), divergent_writes_new(),
				   .observer = { note, estate } };
	state_observe(estate->state, &estate->observer);
	state_put_endport(estate->state, &(struct endport_record){ PORT, .lid = 1 });
	state_put_group(estate->state, &(struct group_record){ .mlid = MLID_FIRST });
	state_put_member(estate->state,
			 &(struct member_record){ MLID_FIRST, PORT, PORT, .join_state = 1 });
}

static void inherit(void *context, const struct change *change)
{
	struct estate *estate = context;

	estate->groups += change->kind == RECORD_GROUP;
	estate->ports += change->kind == RECORD_ENDPORT;
	estate->ports_owed_reregister +=
		change->kind == RECORD_ENDPORT && change->endport.needs_reregister;
}

static void expect_divergent_writes(struct estate *estate, unsigned groups, unsigned ports,
				    unsigned owed)
{
	struct line line;

	line_init(&line);
	divergent_writes_send(estate->divergent_writes, estate->state, &line.link);
	for (Pb__Frame *frame; (frame = line_take(&line)); frame_free(frame))
		assert_true(codec_decode(frame->divergent_writes.data, frame->divergent_writes.len,
					 &(struct change_sink){ inherit, estate }) > 0);
	state_unobserve(estate->state, &estate->observer);
	state_free(estate->state);
	divergent_writes_free(estate->divergent_writes);
	assert_int_equal(estate->groups, groups);
	assert_int_equal(estate->ports, ports);
	assert_int_equal(estate->ports_owed_reregister, owed);
}

TEST(what_was_given_out_alone_is_passed_on)
{
	struct estate estate;

	rule(&estate);
	divergent_writes_prune(estate.divergent_writes, 0, 3);
	expect_divergent_writes(&estate, 1, 1, 1);
}

TEST(what_the_twin_has_is_not)
{
	struct estate estate;

	rule(&estate);
	divergent_writes_prune(estate.divergent_writes, 2, 3);
	expect_divergent_writes(&estate, 0, 1, 1);
}

static void leave_alone(struct estate *estate, bool in_service)
{
	rule(estate);
	state_put_endport(estate->state,
			  &(struct endport_record){ PORT, .lid = 1, .in_service = in_service });
	state_remove_member(estate->state,
			    &(struct member_record){ MLID_FIRST, PORT, PORT, .join_state = 0 });
	divergent_writes_prune(estate->divergent_writes, estate->state->serial - 1,
			       estate->state->serial);
}

TEST(a_leave_is_passed_on_unless_its_port_had_gone)
{
	struct estate estate;

	leave_alone(&estate, true);
	expect_divergent_writes(&estate, 0, 1, 1);
	leave_alone(&estate, false);
	expect_divergent_writes(&estate, 0, 0, 0);
}

TEST(what_no_client_was_told_is_not_passed_on)
{
	struct estate estate;

	rule(&estate);
	divergent_writes_prune(estate.divergent_writes, 1, 0);
	expect_divergent_writes(&estate, 0, 0, 0);
}

TEST(a_later_term_in_which_nothing_was_committed_does_not_erase_it)
{
	struct estate estate;

	rule(&estate);
	divergent_writes_prune(estate.divergent_writes, 0, 3);
	divergent_writes_prune(estate.divergent_writes, 0, 0);
	expect_divergent_writes(&estate, 1, 1, 1);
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
