/*
 * Which P_Key goes in which slot. A queue pair holds a slot's number, so a live key never moves,
 * and a slot that one partition has left is the last to be given to another.
 */
#pragma once

#include "sm/model/all_partitions.h"

struct pkey_slot {
	uint16_t key;
	uint16_t former; /* see struct pkey_record */
	uint8_t age;
};

struct pkey_request {
	const uint16_t *keys;
	size_t count;
	bool first_in_slot0;
	bool slot0_is_reserved; /* see partitions_reserve_slot0 */
};

/* Rewrites `slots` to hold the wanted keys and no others. Returns how many did not fit. */
size_t pkey_slots_arrange(struct pkey_slot *slots, size_t capacity,
			  const struct pkey_request *request);

/*
 * Leaves in an array of uint16_t the keys that a switch port needs. A full key lets its partition's
 * limited packets through too.
 */
void pkeys_pack(GArray *keys);

/* A limited-member key that no partition uses, and that therefore lets no packet through. */
uint16_t pkey_spare(const struct config *config, const struct state *state);
