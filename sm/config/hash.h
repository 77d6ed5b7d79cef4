/* Hashes that go to the peer, and so must not change between releases. */
#pragma once

#include "sm/base/util.h"

static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
	return mix64(mix64(hash + 1) ^ value);
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = hash_add(hash, (uint8_t)*text);
	return hash_add(hash, 0);
}
