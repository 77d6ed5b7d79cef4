/* A set of the port numbers of one switch. It is made of bytes, so that it can be sent as it is. */
#pragma once

#include "sm/base/util.h"

#include <string.h>

enum {
	PORT_MASK_BITS = UINT8_MAX + 1
};

struct port_mask {
	uint8_t bytes[PORT_MASK_BITS / 8];
};

static inline bool port_mask_has(const struct port_mask *mask, unsigned port)
{
	return mask->bytes[port / 8] >> port % 8 & 1;
}

static inline void port_mask_set(struct port_mask *mask, unsigned port, bool is_member)
{
	mask->bytes[port / 8] = (mask->bytes[port / 8] & ~(1U << port % 8)) | is_member << port % 8;
}

static inline void port_mask_add(struct port_mask *mask, const struct port_mask *more)
{
	for (size_t i = 0; i < sizeof mask->bytes; i++)
		mask->bytes[i] |= more->bytes[i];
}

static inline void port_mask_remove(struct port_mask *mask, const struct port_mask *gone)
{
	for (size_t i = 0; i < sizeof mask->bytes; i++)
		mask->bytes[i] &= ~gone->bytes[i];
}

/* The first at or after `port`, or PORT_MASK_BITS. */
static inline unsigned port_mask_next(const struct port_mask *mask, unsigned port)
{
	for (; port < PORT_MASK_BITS; port = (port | 63) + 1) {
		uint64_t word;

		memcpy(&word, mask->bytes + port / 64 * sizeof word, sizeof word);
		word = GUINT64_FROM_LE(word) >> port % 64;
		if (word)
			return port + __builtin_ctzll(word);
	}
	return PORT_MASK_BITS;
}

static inline bool port_mask_is_empty(const struct port_mask *mask)
{
	return port_mask_next(mask, 0) == PORT_MASK_BITS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_PORT_IN(port, mask)                                                                   \
	for (unsigned port = port_mask_next(mask, 0); port < PORT_MASK_BITS;                       \
	     port = port_mask_next(mask, port + 1))
/* NOLINTEND(bugprone-macro-parentheses) */
