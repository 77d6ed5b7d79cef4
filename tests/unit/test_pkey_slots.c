#include "sm/plan/pkey_slots.h"
#include "tests/unit/cmocka_all.h"

#define CAPACITY 4
#define SLOTS(...) ((uint16_t[CAPACITY]){ __VA_ARGS__ })
#define KEYS(...)                                                                                  \
	.keys = (uint16_t[]){ __VA_ARGS__ }, .count = G_N_ELEMENTS(((uint16_t[]){ __VA_ARGS__ }))

static void assert_next(struct pkey_slot *slots, struct pkey_request wish, const uint16_t *expected)
{
	assert_int_equal(pkey_slots_arrange(slots, CAPACITY, &wish), 0);
	for (unsigned i = 0; i < CAPACITY; i++)
		assert_int_equal(slots[i].key, expected[i]);
}

static void assert_arranged(const uint16_t *keys, struct pkey_request wish,
			    const uint16_t *expected)
{
	struct pkey_slot slots[CAPACITY];

	for (unsigned i = 0; i < CAPACITY; i++)
		slots[i] = (struct pkey_slot){ .key = keys[i] };
	assert_next(slots, wish, expected);
}

TEST(live_keys_stay_put_unless_another_insists_on_slot_0)
{
	assert_arranged(SLOTS(0xffff, 0x8001, 0x8002),
			(struct pkey_request){ KEYS(0x7fff, 0x8002) }, SLOTS(0x7fff, 0, 0x8002));
	assert_arranged(
		SLOTS(0xffff, 0, 0x8002),
		(struct pkey_request){ KEYS(0x8003, 0xffff, 0x8002), .first_in_slot0 = true },
		SLOTS(0x8003, 0xffff, 0x8002));
}

TEST(a_reserved_slot_0_is_for_the_full_default_key_a_live_key_or_a_full_table)
{
	assert_arranged(SLOTS(0),
			(struct pkey_request){ KEYS(0x8065, 0x7fff), .slot0_is_reserved = true },
			SLOTS(0, 0x8065, 0x7fff));
	assert_arranged(SLOTS(0),
			(struct pkey_request){ KEYS(0xffff, 1), .slot0_is_reserved = true },
			SLOTS(0xffff, 1));
	assert_arranged(SLOTS(0x7fff),
			(struct pkey_request){ KEYS(1, 0x7fff), .slot0_is_reserved = true },
			SLOTS(0x7fff, 1));
	assert_arranged(SLOTS(0),
			(struct pkey_request){ KEYS(1, 2, 3, 4), .slot0_is_reserved = true },
			SLOTS(1, 2, 3, 4));
}

TEST(a_new_key_takes_a_slot_that_was_never_used_and_a_returning_key_its_own)
{
	struct pkey_slot slots[CAPACITY] = { 0 };

	assert_next(slots, (struct pkey_request){ KEYS(0xffff, 1) }, SLOTS(0xffff, 1));
	assert_next(slots, (struct pkey_request){ KEYS(0xffff, 2) }, SLOTS(0xffff, 0, 2));
	assert_next(slots, (struct pkey_request){ KEYS(0xffff) }, SLOTS(0xffff));
	assert_next(slots, (struct pkey_request){ KEYS(0xffff, 3, 2, 0x8001) },
		    SLOTS(0xffff, 0x8001, 2, 3));
}

TEST(with_every_slot_used_a_new_key_takes_the_one_that_was_freed_first)
{
	struct pkey_slot slots[CAPACITY] = { 0 };

	assert_next(slots, (struct pkey_request){ KEYS(1, 2, 3, 4) }, SLOTS(1, 2, 3, 4));
	assert_next(slots, (struct pkey_request){ KEYS(1, 2, 3) }, SLOTS(1, 2, 3));
	assert_next(slots, (struct pkey_request){ KEYS(1, 2) }, SLOTS(1, 2));
	assert_next(slots, (struct pkey_request){ KEYS(1, 5) }, SLOTS(1, 0, 0, 5));
	assert_next(slots, (struct pkey_request){ KEYS(5, 6, 7) }, SLOTS(0, 7, 6, 5));
}

TEST(a_key_that_has_had_two_slots_returns_to_the_later)
{
	struct pkey_slot slots[CAPACITY] = { { .key = 1 }, { 0, 2, 5 }, { 0, 2, 1 } };

	assert_next(slots, (struct pkey_request){ KEYS(1, 2) }, SLOTS(1, 0, 2));
}

TEST(packing_drops_empty_slots_and_limited_keys_whose_full_key_is_there)
{
	static const uint16_t packed[] = { 0xffff, 2, 0x8001 };
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));

	g_array_append_vals(keys, (uint16_t[]){ 0xffff, 1, 0, 2, 0x8001, 0x7fff }, 6);
	pkeys_pack(keys);
	assert_int_equal(keys->len, G_N_ELEMENTS(packed));
	assert_memory_equal(keys->data, packed, sizeof packed);
}

TEST(indx0_never_crowds_out_the_default_key)
{
	struct pkey_slot slots[] = { { .key = 0xffff }, { .key = 0x8001 } };
	const uint16_t keys[] = { 0x8002, 0xffff, 0x8001 };

	assert_int_equal(
		pkey_slots_arrange(slots, 2, &(struct pkey_request){ keys, 3, true, false }), 1);
	assert_int_equal(slots[0].key, 0x8002);
	assert_int_equal(slots[1].key, 0xffff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(indx0_never_crowds_out_the_default_key),
		cmocka_unit_test(live_keys_stay_put_unless_another_insists_on_slot_0),
		cmocka_unit_test(
			a_reserved_slot_0_is_for_the_full_default_key_a_live_key_or_a_full_table),
		cmocka_unit_test(
			a_new_key_takes_a_slot_that_was_never_used_and_a_returning_key_its_own),
		cmocka_unit_test(with_every_slot_used_a_new_key_takes_the_one_that_was_freed_first),
		cmocka_unit_test(a_key_that_has_had_two_slots_returns_to_the_later),
		cmocka_unit_test(
			packing_drops_empty_slots_and_limited_keys_whose_full_key_is_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
