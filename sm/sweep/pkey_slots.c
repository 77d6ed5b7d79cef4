#include "sm/sweep/pkey_slots.h"

#include <string.h>

uint16_t pkey_spare(const struct partitions *partitions)
{
	uint16_t key = PKEY_DEFAULT - 1;

	while (key > 1 && partitions_use_key(partitions, key))
		key--;
	return key;
}

struct arrangement {
	const uint16_t *before;
	uint16_t *slots;
	size_t capacity;
	bool slot0_is_reserved;
};

/* Puts a key in the first free slot that held `old`, comparing the bits of `mask`. */
static bool place(const struct arrangement *table, uint16_t key, uint16_t old, uint16_t mask)
{
	bool skips_slot0 = !mask && table->slot0_is_reserved && key != (PKEY_DEFAULT | PKEY_FULL);

	for (size_t slot = skips_slot0; slot < table->capacity; slot++)
		if (!table->slots[slot] && !((table->before[slot] ^ old) & mask)) {
			table->slots[slot] = key;
			return true;
		}
	return false;
}

size_t pkey_slots_arrange(uint16_t *slots, size_t capacity, const struct pkey_wish *wish)
{
	/* Where it was; where its partition was, under another membership; anywhere. */
	static const uint16_t matches[] = { UINT16_MAX, PKEY_BASE_MASK, 0 };
	g_autofree uint16_t *before = g_memdup2(slots, capacity * sizeof *slots);
	g_autofree bool *placed = g_new0(bool, wish->count + 1);
	struct arrangement table = { before, slots, capacity,
				     wish->slot0_is_reserved && wish->count < capacity };
	size_t left = wish->count;

	memset(slots, 0, capacity * sizeof *slots);
	if (wish->first_in_slot0 && left && capacity) {
		slots[0] = wish->keys[0];
		placed[0] = true;
		left--;
	}
	for (size_t pass = 0; pass < G_N_ELEMENTS(matches); pass++)
		for (size_t i = 0; i < wish->count; i++)
			if (!placed[i] &&
			    place(&table, wish->keys[i], wish->keys[i], matches[pass])) {
				placed[i] = true;
				left--;
			}
	place(&table, wish->spare, wish->spare, UINT16_MAX);
	return left;
}
