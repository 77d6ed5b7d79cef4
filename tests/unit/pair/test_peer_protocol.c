/* A whole twin, spoken to by a master of another release, or by one that talks nonsense. */
#include "ha/peer.h"
#include "replication/codec.h"
#include "sm/base/counter.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"
#include "tests/unit/pair/line.h"
#include "tests/unit/seeds.h"

#include <string.h>

enum {
	OWN_GUID = 1,
	PEER_GUID,
	HOST_GUID,
	EPOCH = 77,
	HOST_LID = 9,
};

/* Field 1000, a varint; and field 1001, a message. No release has either. */
static const uint8_t unknown_fields[] = { 0xc0, 0x3e, 0x01, 0xca, 0x3e, 0x02, 0x08, 0x01 };

struct talk {
	struct fake_platform *fake;
	struct config *config;
	struct twin *twin;
	struct line heard; /* from the twin */
	bool is_later_release;
};

static struct talk *talk_new(void)
{
	struct talk *talk = g_new0(struct talk, 1);

	talk->fake = fake_platform_new();
	talk->config = config_new();
	assert_null(config_set(talk->config, "ha_peer", "127.0.0.1:1"));
	line_init(&talk->heard);
	talk->twin = twin_new(&(struct twin_setup){ talk->fake->runtime, talk->config, OWN_GUID,
						    state_new(), talk->heard.link,
						    .disk = bottomless_disk });
	/* There is no fabric, and a twin says nothing until it has given up on its port. */
	fake_platform_run(talk->fake, US_PER_S);
	twin_link_opened(talk->twin);
	return talk;
}

static void talk_free(struct talk *talk)
{
	twin_free(talk->twin);
	fake_platform_free(talk->fake);
	config_free(talk->config);
	line_empty(&talk->heard);
	g_free(talk);
}

typedef struct talk Talk;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Talk, talk_free)

static void say_bytes(struct talk *talk, const uint8_t *bytes, size_t size)
{
	twin_receive_frame(talk->twin, bytes, size);
	fake_platform_run(talk->fake, US_PER_MS);
}

static GByteArray *packed(const ProtobufCMessage *message)
{
	GByteArray *bytes = g_byte_array_new();

	g_byte_array_set_size(bytes, protobuf_c_message_get_packed_size(message));
	protobuf_c_message_pack(message, bytes->data);
	return bytes;
}

/* Makes the bytes the content of a field. */
static void wrap(GByteArray *bytes, unsigned tag)
{
	assert_true(tag < 16 && bytes->len < 1U << 14);

	uint8_t head[] = { tag << 3 | 2, bytes->len | 0x80, bytes->len >> 7 };

	g_byte_array_prepend(bytes, head, sizeof head);
}

static void add_novelties(const struct talk *talk, GByteArray *bytes)
{
	if (talk->is_later_release)
		g_byte_array_append(bytes, unknown_fields, sizeof unknown_fields);
}

/* A later release adds fields to the frame and to its body, and frames of its own in between. */
static void say(struct talk *talk, Pb__Frame__BodyCase kind, const ProtobufCMessage *body)
{
	g_autoptr(GByteArray) bytes = packed(body);

	add_novelties(talk, bytes);
	wrap(bytes, kind);
	add_novelties(talk, bytes);
	if (talk->is_later_release)
		say_bytes(talk, unknown_fields, sizeof unknown_fields);
	seed_save("peer", bytes->data, bytes->len);
	say_bytes(talk, bytes->data, bytes->len);
}

static Pb__Hello usual_hello(void)
{
	return (Pb__Hello){ MESSAGE(hello),	 .oldest_version = 1, .newest_version = 1,
			    .release = "9.9",	 .guid = PEER_GUID,   .incarnation = 1,
			    .dead_after_ms = 300 };
}

static void say_hello(struct talk *talk, Pb__Hello hello)
{
	say(talk, PB__FRAME__BODY_HELLO, &hello.base);
}

static void say_heartbeat(struct talk *talk)
{
	Pb__Heartbeat heartbeat = { MESSAGE(heartbeat), .clock_us = talk->fake->now_us,
				    .role = SM_MASTER,	.port_up = true,
				    .epoch = EPOCH,	.sees_peer = true };

	say(talk, PB__FRAME__BODY_HEARTBEAT, &heartbeat.base);
}

static struct twin_status status_of(const struct talk *talk)
{
	struct twin_status status;

	twin_get_status(talk->twin, &status);
	return status;
}

static uint64_t count(const struct talk *talk, const char *name)
{
	return counter_value(talk->fake->runtime, name);
}

static bool pairs_with(Pb__Hello hello, const char *complaint)
{
	g_autoptr(Talk) talk = talk_new();

	say_hello(talk, hello);
	say_heartbeat(talk);
	assert_int_equal(count(talk, "peer_unusable"), complaint != NULL);
	assert_true(!complaint || strstr(talk->fake->log->str, complaint));
	return status_of(talk).peer_is_heard;
}

/* One change that gives the host a LID. */
static void say_batch(struct talk *talk, uint32_t lid, Pb__Batch batch)
{
	/* Change.endport is field 8: a GUID in field 1, and a LID in field 2. */
	uint8_t endport[] = { 0x09, HOST_GUID, 0, 0, 0, 0, 0, 0, 0, 0x10, lid };
	g_autoptr(GByteArray) changes = g_byte_array_new();

	g_byte_array_append(changes, endport, sizeof endport);
	add_novelties(talk, changes);
	wrap(changes, 8);
	add_novelties(talk, changes);
	wrap(changes, 1);
	batch.changes = frame_bytes(changes);
	say(talk, PB__FRAME__BODY_BATCH, &batch.base);
}

static void expect_replica(struct talk *talk, uint64_t index, unsigned lid)
{
	g_autoptr(Pb__Frame) frame = line_take_kind(&talk->heard, PB__FRAME__BODY_ACK);

	assert_non_null(frame);
	assert_int_equal(frame->ack->index, index);
	assert_int_equal(state_endport(twin_state(talk->twin), HOST_GUID)->record.lid, lid);
}

static void make_standby(struct talk *talk)
{
	say_hello(talk, usual_hello());
	say_heartbeat(talk);

	g_autoptr(Pb__Frame) frame = line_take_kind(&talk->heard, PB__FRAME__BODY_FOLLOW);

	assert_non_null(frame);

	Pb__Begin begin = { MESSAGE(begin), frame->follow->request, EPOCH, 10, true };

	say(talk, PB__FRAME__BODY_BEGIN, &begin.base);
	say_batch(talk, HOST_LID,
		  (Pb__Batch){ MESSAGE(batch), .index = 10, .ends_snapshot = true,
			       .snapshot_kind = RECORD_KIND_COUNT });
	expect_replica(talk, 10, HOST_LID);
	assert_int_equal(status_of(talk).self.role, SM_STANDBY);
}

static void say_digest(struct talk *talk, unsigned kind, unsigned field_count, uint64_t sum)
{
	Pb__Digest digest = { MESSAGE(digest), kind, field_count, 0, UINT64_MAX, sum };

	say(talk, PB__FRAME__BODY_DIGEST, &digest.base);
}

/* Versions */

TEST(a_stream_opens_with_the_versions_that_we_speak)
{
	g_autoptr(Talk) talk = talk_new();
	g_autoptr(Pb__Frame) frame = line_take(&talk->heard);

	assert_int_equal(frame->body_case, PB__FRAME__BODY_HELLO);
	assert_in_range(frame->hello->oldest_version, 1, frame->hello->newest_version);
	assert_string_equal(frame->hello->release, TWINSM_VERSION);
	assert_int_equal(frame->hello->feature_level, FEATURES_LATEST);
}

TEST(the_feature_level_is_the_highest_that_both_twins_have)
{
	g_autoptr(Talk) talk = talk_new();
	Pb__Hello hello = usual_hello();

	assert_int_equal(status_of(talk).feature_level, 0);
	hello.feature_level = FEATURES_LATEST + 1;
	say_hello(talk, hello);
	assert_int_equal(status_of(talk).feature_level, FEATURES_LATEST);
	/* It has been rolled back to a release that sends none. */
	twin_link_opened(talk->twin);
	say_hello(talk, usual_hello());
	assert_int_equal(status_of(talk).feature_level, 0);
}

TEST(releases_pair_exactly_if_they_have_a_version_in_common)
{
	Pb__Hello hello = usual_hello();

	assert_true(pairs_with(hello, NULL));
	hello.newest_version = 2;
	assert_true(pairs_with(hello, NULL));
	hello.oldest_version = 2;
	assert_false(pairs_with(hello, "release 9.9"));
	hello.oldest_version = hello.newest_version = 0;
	assert_false(pairs_with(hello, "release 9.9"));
}

TEST(a_hello_that_makes_no_sense_is_refused_with_the_reason)
{
	Pb__Hello hello = usual_hello();

	hello.guid = OWN_GUID;
	assert_false(pairs_with(hello, "our own port GUID"));
	hello.guid = 0;
	assert_false(pairs_with(hello, "no sense"));
	/* A master would hold its replies for twice as long. */
	hello = usual_hello();
	hello.dead_after_ms = UINT32_MAX;
	assert_false(pairs_with(hello, "no sense"));
}

TEST(only_options_that_both_releases_have_can_differ)
{
	g_autoptr(Talk) talk = talk_new();
	Pb__Setting setting = { MESSAGE(setting), "an_option_to_come", 1 }, *only = &setting;
	Pb__Hello hello = usual_hello();

	hello.n_settings = 1;
	hello.settings = &only;
	say_hello(talk, hello);
	assert_null(status_of(talk).config_difference);
	setting.option = "sm_key";
	say_hello(talk, hello);
	assert_string_equal(status_of(talk).config_difference, "sm_key");
}

TEST(the_fields_frames_and_digests_of_a_later_release_are_skipped)
{
	g_autoptr(Talk) talk = talk_new();
	struct change host = { RECORD_ENDPORT, .endport = { HOST_GUID, .lid = HOST_LID + 1 } };
	unsigned field_count = codec_field_count(RECORD_ENDPORT);

	talk->is_later_release = true;
	make_standby(talk);
	say_batch(talk, HOST_LID + 1, (Pb__Batch){ MESSAGE(batch), .index = 11 });
	expect_replica(talk, 11, HOST_LID + 1);
	say_digest(talk, RECORD_ENDPORT, field_count, codec_hash(&host, field_count));
	say_digest(talk, RECORD_ENDPORT, field_count + 1, 1);
	say_digest(talk, RECORD_KIND_COUNT, 1, 1);
	assert_int_equal(count(talk, "frame_malformed") + count(talk, "replica_repairs"), 0);
	assert_int_equal(talk->heard.drops, 0);
	say_digest(talk, RECORD_ENDPORT, field_count, 1);
	assert_int_equal(count(talk, "replica_repairs"), 1);
}

/* Answers the twin's next Get(PortInfo) of its own port. */
static void bring_port_up(struct talk *talk)
{
	uint8_t bytes[MAD_SIZE];
	struct smp smp;

	g_ptr_array_set_size(talk->fake->sent, 0);
	while (!talk->fake->sent->len)
		fake_platform_run(talk->fake, US_PER_MS);

	const struct mad_packet *request = talk->fake->sent->pdata[0];

	wire_decode(&smp_layout, request->bytes, &smp);
	smp.header.method |= METHOD_RESPONSE;
	smp.header.status = STATUS_RETURNING;
	wire_encode(&port_info_layout, &(struct port_info){ .state = PORT_ACTIVE }, smp.data);
	wire_encode(&smp_layout, &smp, bytes);
	twin_receive_mad(talk->twin,
			 &(struct mad_packet){ .bytes = bytes, .length = sizeof bytes });
}

TEST(a_standby_that_skips_a_kind_of_record_asks_for_an_upgrade)
{
	/* One record, whose kind has the field number 99. */
	uint8_t changes[] = { 0x0a, 0x05, 0x9a, 0x06, 0x02, 0x08, 0x01 };
	g_autoptr(Talk) talk = talk_new();

	make_standby(talk);
	bring_port_up(talk);
	assert_string_equal(status_of(talk).not_ready, "the standby's replica is not current");
	say(talk, PB__FRAME__BODY_BATCH,
	    &(Pb__Batch){ MESSAGE(batch), { sizeof changes, changes }, .index = 11 }.base);
	assert_non_null(strstr(status_of(talk).not_ready, "lacks a kind of record"));
}

/* Nonsense */

TEST(nothing_is_heeded_before_the_hello)
{
	g_autoptr(Talk) talk = talk_new();

	say_heartbeat(talk);
	assert_false(status_of(talk).peer_is_heard);
	assert_null(line_take_kind(&talk->heard, PB__FRAME__BODY_FOLLOW));
}

/* What follows may build on the frame that was lost, so the stream goes with it. */
TEST(a_malformed_frame_is_counted_and_costs_the_stream_but_no_state)
{
	static const struct {
		uint8_t bytes[12];
		size_t size;
	} frames[] = {
		{ { 0xff }, 1 },	     /* a tag that never ends */
		{ { 0x12, 0x05, 0x08 }, 3 }, /* a heartbeat that is cut short */
		{ { 0x10, 0x01 }, 2 },	     /* a heartbeat that is a number */
		{ { 0x12, 0x00 }, 2 },	     /* one with no clock */
		{ { 0x12, 0x0a, 0x08, 0x01, 0x10, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01 },
		  12 }, /* one that echoes a time yet to come */
		{ { 0x4a, 0xff, 0xff, 0xff, 0xff, 0x07 }, 6 }, /* a batch of 2 GiB */
	};
	g_autoptr(Talk) talk = talk_new();

	for (unsigned i = 0; i < G_N_ELEMENTS(frames); i++) {
		make_standby(talk);
		say_bytes(talk, frames[i].bytes, frames[i].size);
		assert_int_equal(count(talk, "frame_malformed"), i + 1);
		assert_int_equal(talk->heard.drops, i + 1);
		assert_non_null(state_endport(twin_state(talk->twin), HOST_GUID));
		twin_link_opened(talk->twin);
	}
}

TEST(frames_that_are_meant_for_a_master_do_nothing_to_a_standby)
{
	g_autoptr(Talk) talk = talk_new();
	uint8_t mad[MAD_SIZE] = { 0 };

	make_standby(talk);
	say(talk, PB__FRAME__BODY_FOLLOW, &(Pb__Follow){ MESSAGE(follow), .request = 1 }.base);
	say(talk, PB__FRAME__BODY_ACK, &(Pb__Ack){ MESSAGE(ack), 1, 1, 1, 0 }.base);
	say(talk, PB__FRAME__BODY_RELAY,
	    &(Pb__Relay){ MESSAGE(relay), .mad = { sizeof mad, mad } }.base);
	say(talk, PB__FRAME__BODY_BEGIN, &(Pb__Begin){ MESSAGE(begin), 99, 1, 1, true }.base);
	say_batch(talk, HOST_LID + 1, (Pb__Batch){ MESSAGE(batch), .index = 11 });
	expect_replica(talk, 11, HOST_LID + 1);
	assert_int_equal(talk->heard.drops, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_opens_with_the_versions_that_we_speak),
		cmocka_unit_test(releases_pair_exactly_if_they_have_a_version_in_common),
		cmocka_unit_test(a_hello_that_makes_no_sense_is_refused_with_the_reason),
		cmocka_unit_test(only_options_that_both_releases_have_can_differ),
		cmocka_unit_test(the_fields_frames_and_digests_of_a_later_release_are_skipped),
		cmocka_unit_test(the_feature_level_is_the_highest_that_both_twins_have),
		cmocka_unit_test(a_standby_that_skips_a_kind_of_record_asks_for_an_upgrade),
		cmocka_unit_test(nothing_is_heeded_before_the_hello),
		cmocka_unit_test(a_malformed_frame_is_counted_and_costs_the_stream_but_no_state),
		cmocka_unit_test(frames_that_are_meant_for_a_master_do_nothing_to_a_standby),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
