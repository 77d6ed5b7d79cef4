#include "sm/plan/pkey_slots.h"
#include "tests/unit/cmocka_all.h"

#define CAPACITY 4
#define SLOTS(...) ((uint16_t[CAPACITY]){ __VA_ARGS__ })
#define KEYS(...)                                                                                  \
	.keys = (uint16_t[]){ __VA_ARGS__ }, .count = G_N_ELEMENTS(((uint16_t[]){ __VA_ARGS__ }))

static void assert_arranged(uint16_t *slots, struct pkey_request wish, const uint16_t *expected)
{
	assert_int_equal(pkey_slots_arrange(slots, CAPACITY, &wish), 0);
	assert_memory_equal(slots, expected, CAPACITY * sizeof *slots);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(live_keys_stay_put_unless_another_insists_on_slot_0),
		cmocka_unit_test(
			a_reserved_slot_0_is_for_the_full_default_key_a_live_key_or_a_full_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
