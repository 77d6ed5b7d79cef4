#include "sm/plan/routing/indices.h"

#include <string.h>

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

static int compare_keys(const void *a, const void *b, void *context)
{
	const uint32_t *keys = context;
	uint32_t left = keys[*(const uint32_t *)a], right = keys[*(const uint32_t *)b];

	return (left > right) - (left < right);
}

void sort_by_key(uint32_t *indices, uint32_t count, const uint32_t *keys)
{
	g_qsort_with_data(indices, count, sizeof(*indices), compare_keys, (void *)keys);
}
