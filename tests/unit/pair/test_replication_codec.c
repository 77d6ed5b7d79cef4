#include "replication/codec.h"
#include "tests/unit/cmocka_all.h"

#include <errno.h>
#include <string.h>

static void keep_last(void *context, const struct change *change)
{
	*(struct change *)context = *change;
}

TEST(every_kind_has_a_message_of_its_shape)
{
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		assert_true(codec_matches_proto(kind));
}

TEST(a_change_survives_the_trip)
{
	struct change sent = { RECORD_SERVICE,
			       .service = { .guid = UINT64_MAX,
					    .pkey = 0x8001,
					    .attribute = { .lease_s = 9, .name = "nfs" },
					    .generation = 3 } };
	struct change got;
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	codec_append(bytes, &(struct change){ RECORD_LINK, true,
					      .link = { .node_guid = 1, .number = 2 } });
	codec_append(bytes, &sent);
	assert_int_equal(
		codec_decode(bytes->data, bytes->len, &(struct change_sink){ keep_last, &got }), 2);
	assert_int_equal(got.kind, RECORD_SERVICE);
	assert_int_equal(got.service.guid, UINT64_MAX);
	assert_int_equal(got.service.pkey, 0x8001);
	assert_int_equal(got.service.attribute.lease_s, 9);
	assert_string_equal((char *)got.service.attribute.name, "nfs");
	assert_int_equal(got.service.generation, 3);
}

TEST(a_kind_from_a_later_release_is_counted_and_skipped)
{
	static const uint8_t field_99[] = { 0x0a, 0x05, 0x9a, 0x06, 0x02, 0x08, 0x01 };
	struct change got = { .kind = RECORD_KIND_COUNT };

	assert_int_equal(
		codec_decode(field_99, sizeof field_99, &(struct change_sink){ keep_last, &got }),
		1);
	assert_int_equal(got.kind, RECORD_KIND_COUNT);
}

TEST(a_value_too_big_for_its_field_is_refused)
{
	static const uint8_t port_300[] = { 0x0a, 0x05, 0x22, 0x03, 0x10, 0xac, 0x02 };
	struct change got;

	assert_int_equal(
		codec_decode(port_300, sizeof port_300, &(struct change_sink){ keep_last, &got }),
		-EBADMSG);
}

TEST(a_hash_covers_only_the_fields_that_both_releases_know)
{
	struct change a = { RECORD_ALIAS, .alias = { 1, 2, 3, 4 } };
	struct change b = { RECORD_ALIAS, .alias = { 1, 2, 3, 5 } };

	assert_int_equal(codec_hash(&a, 3), codec_hash(&b, 3));
	assert_int_not_equal(codec_hash(&a, 4), codec_hash(&b, 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_has_a_message_of_its_shape),
		cmocka_unit_test(a_change_survives_the_trip),
		cmocka_unit_test(a_kind_from_a_later_release_is_counted_and_skipped),
		cmocka_unit_test(a_value_too_big_for_its_field_is_refused),
		cmocka_unit_test(a_hash_covers_only_the_fields_that_both_releases_know),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
