/* Which P_Key goes in which slot. Linux remembers a key by its slot, so a live key never moves. */
#pragma once

#include "sm/config/partitions.h"

struct pkey_request {
	const uint16_t *keys;
	size_t count;
	bool first_in_slot0;
	bool slot0_is_reserved; /* see partitions_reserve_slot0 */
	uint16_t spare;		/* stays where it is, if it is there and the room is not needed */
};

/* Rewrites `slots` to hold the wanted keys and no others. Returns how many did not fit. */
size_t pkey_slots_arrange(uint16_t *slots, size_t capacity, const struct pkey_request *request);

/* A limited-member key that no partition uses, and that therefore lets no packet through. */
uint16_t pkey_spare(const struct partitions *partitions);
