#include "sm/plan/pkey_slots.h"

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

size_t pkey_slots_arrange(uint16_t *slots, size_t capacity, const struct pkey_request *request)
{
	/* Where it was; where its partition was, under another membership; anywhere. */
	static const uint16_t matches[] = { UINT16_MAX, PKEY_BASE_MASK, 0 };
	g_autofree uint16_t *before = g_memdup2(slots, capacity * sizeof *slots);
	g_autofree bool *placed = g_new0(bool, request->count + 1);
	struct arrangement table = { before, slots, capacity,
				     request->slot0_is_reserved && request->count < capacity };
	size_t left = request->count;

	memset(slots, 0, capacity * sizeof *slots);
	if (request->first_in_slot0 && left && capacity) {
		slots[0] = request->keys[0];
		placed[0] = true;
		left--;
	}
	for (size_t pass = 0; pass < G_N_ELEMENTS(matches); pass++)
		for (size_t i = 0; i < request->count; i++)
			if (!placed[i] &&
			    place(&table, request->keys[i], request->keys[i], matches[pass])) {
				placed[i] = true;
				left--;
			}
	place(&table, request->spare, request->spare, UINT16_MAX);
	return left;
}
