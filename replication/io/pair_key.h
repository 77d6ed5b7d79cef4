/* The secret that both twins hold, and its file. Each function returns NULL or an error to free. */
#pragma once

#include "sm/base/util.h"

struct pair_key {
	uint8_t bytes[32];
};

/* Writes a new key that only its owner can read. An existing file is an error. */
MUST_CHECK char *pair_key_generate(const char *path);
MUST_CHECK char *pair_key_load(const char *path, struct pair_key *key);
