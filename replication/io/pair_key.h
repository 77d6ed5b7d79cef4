/* The secret that both twins hold, and its file. */
#pragma once

#include "sm/base/util.h"

struct pair_key {
	uint8_t bytes[32];
};

#define PAIR_KEYS_MAX 8

/* Oldest first. */
struct pair_keys {
	unsigned count;
	struct pair_key at[PAIR_KEYS_MAX];
};

/* The index, or -1. */
int pair_keys_find(const struct pair_keys *keys, const struct pair_key *key);

/* Each of these returns NULL, or an error to free. */

/* Writes a new key that only its owner can read. An existing file is an error. */
MUST_CHECK char *pair_key_generate(const char *path);
MUST_CHECK char *pair_key_load(const char *path, struct pair_key *key);
