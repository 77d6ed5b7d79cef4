#include "sm/plan/routing/indices.h"

#include <string.h>

/* Fewer are sorted in less time than a radix sort needs to begin. */
#define FEW 32

uint32_t *indices_new(uint32_t size)
{
	uint32_t *indices = g_new(uint32_t, size);

	for (uint32_t i = 0; i < size; i++)
		indices[i] = i;
	return indices;
}

uint32_t sets_find(uint32_t *sets, uint32_t member)
{
	while (sets[member] != member)
		member = sets[member] = sets[sets[member]];
	return member;
}

bool sets_join(uint32_t *sets, uint32_t a, uint32_t b)
{
	a = sets_find(sets, a);
	b = sets_find(sets, b);
	sets[MAX(a, b)] = MIN(a, b);
	return a != b;
}

void unset_array(uint32_t *array, uint32_t size)
{
	memset(array, 0xff, size * sizeof(*array));
}

uint32_t *unset_array_new(uint32_t size)
{
	uint32_t *array = g_new(uint32_t, size);

	unset_array(array, size);
	return array;
}

static void sort_by_byte(uint32_t *indices, uint32_t count, const uint32_t *keys, unsigned shift)
{
	g_autofree uint32_t *before = g_memdup2(indices, count * sizeof(*indices));
	uint32_t starts[UINT8_MAX + 2] = { 0 };

	for (uint32_t i = 0; i < count; i++)
		starts[(uint8_t)(keys[before[i]] >> shift) + 1]++;
	for (unsigned byte = 1; byte <= UINT8_MAX; byte++)
		starts[byte] += starts[byte - 1];
	for (uint32_t i = 0; i < count; i++)
		indices[starts[(uint8_t)(keys[before[i]] >> shift)]++] = before[i];
}

static void sort_by_insertion(uint32_t *indices, uint32_t count, const uint32_t *keys)
{
	for (uint32_t i = 1; i < count; i++) {
		uint32_t index = indices[i], place = i;

		for (; place && keys[indices[place - 1]] > keys[index]; place--)
			indices[place] = indices[place - 1];
		indices[place] = index;
	}
}

/* A radix sort: a mesh sorts its switches by distance for each LID, which takes one pass. */
void sort_by_key(uint32_t *indices, uint32_t count, const uint32_t *keys)
{
	uint32_t differing = 0;

	if (count < FEW) {
		sort_by_insertion(indices, count, keys);
		return;
	}
	for (uint32_t i = 1; i < count; i++)
		differing |= keys[indices[i]] ^ keys[indices[0]];
	for (unsigned shift = 0; shift < 32; shift += 8)
		if ((uint8_t)(differing >> shift))
			sort_by_byte(indices, count, keys, shift);
}
