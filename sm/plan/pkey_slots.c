#include "sm/plan/pkey_slots.h"

#include <string.h>

uint16_t pkey_spare(const struct config *config, const struct state *state)
{
	uint16_t key = PKEY_DEFAULT - 1;

	while (key > 1 && (state_partition(state, key) || partitions_find(config->partitions, key)))
		key--;
	return key;
}

void pkeys_pack(GArray *keys)
{
	uint8_t is_full[(PKEY_BASE_MASK + 1) / 8] = { 0 };
	uint16_t *key = (uint16_t *)keys->data;
	unsigned kept = 0;

	for (unsigned i = 0; i < keys->len; i++)
		if (key[i] & PKEY_FULL)
			is_full[(key[i] & PKEY_BASE_MASK) / 8] |= 1U << key[i] % 8;
	for (unsigned i = 0; i < keys->len; i++)
		if (key[i] & PKEY_FULL || (key[i] && !(is_full[key[i] / 8] & 1U << key[i] % 8)))
			key[kept++] = key[i];
	g_array_set_size(keys, kept);
}

/* Why a key may have a slot, the best reason first. */
enum claim {
	CLAIM_HOLDS,
	CLAIM_PARTITION_HOLDS, /* under the other membership */
	CLAIM_HELD,
	CLAIM_PARTITION_HELD,
	CLAIM_NEVER_USED,
	CLAIM_FREED,
	CLAIM_COUNT
};

struct arrangement {
	const struct pkey_slot *before;
	struct pkey_slot *slots;
	size_t capacity;
	bool slot0_is_reserved;
};

static bool has_claim(const struct pkey_slot *slot, uint16_t key, enum claim claim)
{
	switch (claim) {
	case CLAIM_HOLDS:
		return slot->key == key;
	case CLAIM_PARTITION_HOLDS:
		return !((slot->key ^ key) & PKEY_BASE_MASK);
	case CLAIM_HELD:
		return slot->former == key;
	case CLAIM_PARTITION_HELD:
		return !((slot->former ^ key) & PKEY_BASE_MASK);
	case CLAIM_NEVER_USED:
		return !slot->key && !slot->former;
	default:
		return true;
	}
}

/* Zero for a slot that is only now being freed. */
static int idleness(const struct pkey_slot *slot)
{
	return slot->key ? 0 : slot->age + 1;
}

/* A key returns to the last slot that it left, and a stranger gets the one left longest ago. */
static bool place(const struct arrangement *table, uint16_t key, enum claim claim)
{
	bool skips_slot0 = claim >= CLAIM_NEVER_USED && table->slot0_is_reserved &&
			   key != (PKEY_DEFAULT | PKEY_FULL);
	int sign = claim == CLAIM_FREED ? 1 : -1;
	const struct pkey_slot *best = NULL;

	for (size_t i = skips_slot0; i < table->capacity; i++) {
		const struct pkey_slot *slot = &table->before[i];

		if (table->slots[i].key || !has_claim(slot, key, claim))
			continue;
		if (!best || sign * idleness(slot) > sign * idleness(best))
			best = slot;
		if (claim != CLAIM_FREED && !slot->former)
			break;
	}
	if (best)
		table->slots[best - table->before].key = key;
	return best;
}

static void remember_former_keys(const struct arrangement *table)
{
	bool frees_any = false;

	for (size_t i = 0; i < table->capacity; i++)
		frees_any |= table->before[i].key && !table->slots[i].key;
	for (size_t i = 0; i < table->capacity; i++) {
		const struct pkey_slot *before = &table->before[i];
		struct pkey_slot *slot = &table->slots[i];

		if (slot->key)
			continue;
		slot->former = before->key ? before->key : before->former;
		if (!before->key && before->former)
			slot->age = MIN(before->age + frees_any, UINT8_MAX);
	}
}

/* A port cannot reach the SA without the default key, so another makes way if that has no slot. */
static void rescue_default_key(const struct arrangement *table, const struct pkey_request *request)
{
	for (size_t i = 0; i < table->capacity; i++)
		if ((table->slots[i].key & PKEY_BASE_MASK) == PKEY_DEFAULT)
			return;
	for (size_t i = 0; table->capacity > 1 && i < request->count; i++)
		if ((request->keys[i] & PKEY_BASE_MASK) == PKEY_DEFAULT)
			table->slots[table->capacity - 1].key = request->keys[i];
}

size_t pkey_slots_arrange(struct pkey_slot *slots, size_t capacity,
			  const struct pkey_request *request)
{
	g_autofree struct pkey_slot *before = g_memdup2(slots, capacity * sizeof *slots);
	g_autofree bool *placed = g_new0(bool, request->count + 1);
	struct arrangement table = { before, slots, capacity,
				     request->slot0_is_reserved && request->count < capacity };
	size_t count = 0;

	memset(slots, 0, capacity * sizeof *slots);
	if (request->first_in_slot0 && request->count && capacity) {
		slots[0].key = request->keys[0];
		placed[0] = true;
		count++;
	}
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		for (size_t i = 0; i < request->count && count < capacity; i++)
			if (!placed[i] && place(&table, request->keys[i], claim)) {
				placed[i] = true;
				count++;
			}
	if (request->first_in_slot0)
		rescue_default_key(&table, request);
	remember_former_keys(&table);
	return request->count - count;
}
