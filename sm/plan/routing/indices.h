/* Arrays of indices, such as those of switches. Each that is returned is to be freed. */
#pragma once

#include "sm/base/util.h"

/* Of 2^32, and a prime: its multiples spread evenly over any range. */
#define GOLDEN_RATIO UINT32_C(2654435761)

/* 0, 1, 2 and so on. */
uint32_t *indices_new(uint32_t size);

/* Every element UINT32_MAX, which is FAR_AWAY, NO_CHANNEL and NO_SWITCH. */
uint32_t *unset_array_new(uint32_t size);
void unset_array(uint32_t *array, uint32_t size);

/* Sorts indices by keys[index], keeping the order of equals. */
void sort_by_key(uint32_t *indices, uint32_t count, const uint32_t *keys);

/* Disjoint sets, which begin as indices_new. Joining returns whether the two were apart. */
uint32_t sets_find(uint32_t *sets, uint32_t member);
bool sets_join(uint32_t *sets, uint32_t a, uint32_t b);
