#include "tests/unit/pair/tandem.h"

#include "replication/codec.h"
#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/history.h"

static void ignore_commit(G_GNUC_UNUSED void *context)
{
}

void tandem_open_leader(struct tandem *tandem, struct position base)
{
	tandem->leader = leader_new(&(struct leader_setup){ tandem->fake->runtime,
							    &tandem->down.link, tandem->state, base,
							    .committed = ignore_commit });
}

struct tandem *tandem_new(unsigned size)
{
	struct tandem *tandem = g_new0(struct tandem, 1);

	tandem->fake = fake_platform_new();
	tandem->state = state_new();
	state_fill(tandem->state, size);
	line_init(&tandem->down);
	line_init(&tandem->up);
	tandem_open_leader(tandem, (struct position){ 0 });
	tandem->replica =
		replica_new(tandem->fake->runtime, &tandem->up.link, &bottomless_disk, state_new());
	return tandem;
}

void tandem_cut_link(struct tandem *tandem)
{
	line_empty(&tandem->down);
	line_empty(&tandem->up);
	leader_lose_follower(tandem->leader);
	replica_unfollow(tandem->replica);
}

void tandem_free(struct tandem *tandem)
{
	tandem_cut_link(tandem);
	leader_free(tandem->leader);
	replica_free(tandem->replica);
	state_free(tandem->state);
	fake_platform_free(tandem->fake);
	g_free(tandem);
}

bool tandem_deliver(struct tandem *tandem, struct line *line)
{
	g_autoptr(Pb__Frame) frame = line_take(line);

	if (!frame)
		return false;
	if (frame->body_case == PB__FRAME__BODY_FOLLOW)
		leader_receive_follow(tandem->leader, frame->follow);
	else if (frame->body_case == PB__FRAME__BODY_ACK)
		leader_receive_ack(tandem->leader, frame->ack);
	else if (frame->body_case == PB__FRAME__BODY_BEGIN)
		replica_receive_begin(tandem->replica, frame->begin);
	else if (frame->body_case == PB__FRAME__BODY_BATCH)
		replica_receive_batch(tandem->replica, frame->batch);
	else
		replica_receive_digest(tandem->replica, frame->digest);
	return true;
}

void tandem_follow(struct tandem *tandem)
{
	replica_follow(tandem->replica, leader_position(tandem->leader).epoch);
}

void tandem_follow_as_release(struct tandem *tandem, int newer_by)
{
	uint32_t field_counts[RECORD_KIND_COUNT + 1] = { [RECORD_KIND_COUNT] = 1 };

	tandem_follow(tandem);

	g_autoptr(Pb__Frame) frame = line_take(&tandem->up);
	Pb__Follow request = *frame->follow;

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		field_counts[kind] = codec_field_count(kind) + newer_by;
	request.field_counts = field_counts;
	request.n_field_counts = newer_by < 0 ? RECORD_QUARANTINE : RECORD_KIND_COUNT + newer_by;
	leader_receive_follow(tandem->leader, &request);
}

bool tandem_is_following(const struct tandem *tandem)
{
	return replica_follows(tandem->replica, leader_position(tandem->leader).epoch);
}

void tandem_turn(struct tandem *tandem)
{
	tandem_follow(tandem);
	while (tandem_deliver(tandem, &tandem->up))
		;
	timers_run(tandem->fake->runtime);
	while (tandem_deliver(tandem, &tandem->down))
		;
}

void tandem_run(struct tandem *tandem, uint64_t duration_us)
{
	for (uint64_t end_us = tandem->fake->now_us + duration_us; tandem->fake->now_us < end_us;) {
		tandem_turn(tandem);
		tandem->fake->now_us += US_PER_MS;
	}
}

void tandem_catch_up(struct tandem *tandem)
{
	for (unsigned ms = 0;
	     !tandem_is_following(tandem) || !leader_has_follower(tandem->leader) ||
	     leader_acknowledged(tandem->leader) != tandem->state->serial;
	     ms++) {
		assert_in_range(ms, 0, 5000);
		tandem_run(tandem, US_PER_MS);
	}
	assert_same_state(tandem->state, replica_state(tandem->replica));
}

struct tandem *tandem_in_sync(unsigned size)
{
	struct tandem *tandem = tandem_new(size);

	tandem_catch_up(tandem);
	return tandem;
}

uint64_t tandem_count(const struct tandem *tandem, const char *name)
{
	return counter_value(tandem->fake->runtime, name);
}

const char *tandem_mismatch(const struct tandem *tandem)
{
	return alarm_text(tandem->fake->runtime, alarm_named("replica_mismatch"));
}

uint64_t tandem_change_something(struct tandem *tandem)
{
	state_reroute(tandem->state, 1);
	return tandem->state->serial;
}

void tandem_begin_new_epoch(struct tandem *tandem)
{
	struct position base = leader_position(tandem->leader);

	tandem_cut_link(tandem);
	leader_free(tandem->leader);
	tandem_open_leader(tandem, base);
	tandem_change_something(tandem);
}
