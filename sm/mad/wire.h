/*
 * One codec for every attribute and record. A layout lists a struct's members in wire order with
 * their widths. The same list numbers the components of an SA record, as the IBA's tables do.
 */
#pragma once

#include "sm/base/util.h"

struct gid {
	uint64_t prefix, guid;
};

static inline bool gid_equal(struct gid a, struct gid b)
{
	return a.prefix == b.prefix && a.guid == b.guid;
}

enum wire_kind {
	WIRE_KIND_INTEGER,
	WIRE_KIND_ARRAY,
	WIRE_KIND_NESTED,
	WIRE_KIND_RESERVED,
};

struct wire_field {
	const char *name;
	enum wire_kind kind;
	uint16_t bits;	     /* on the wire, in all */
	uint16_t components; /* how many bits of a component mask share them */
	uint16_t offset, size, element_size;
	const struct wire_layout *nested;
};

struct wire_layout {
	const char *name;
	size_t wire_size, struct_size;
	const struct wire_field *fields;
	size_t field_count;
	void (*decode)(const uint8_t *wire, void *value);
	void (*encode)(const void *value, uint8_t *wire);
};

/* clang-format off */
#define WIRE_MEMBER(type, member, ...) \
	{ #member, .offset = offsetof(type, member), .size = MEMBER_SIZE(type, member), __VA_ARGS__ }
#define WIRE_ELEMENTS(type, member, element_bytes, component_count) \
	WIRE_MEMBER(type, member, .kind = WIRE_KIND_ARRAY, .bits = 8 * MEMBER_SIZE(type, member), \
		    .element_size = (element_bytes), .components = (component_count))

/* An unsigned integer or bool that is one component, or several. */
#define WIRE_INT(type, member, width) WIRE_SPLIT_INT(type, member, width, 1)
#define WIRE_SPLIT_INT(type, member, width, component_count) \
	WIRE_MEMBER(type, member, .kind = WIRE_KIND_INTEGER, .bits = (width), \
		    .components = (component_count))
/* A GID, or an array of bytes, that is one component. */
#define WIRE_GID(type, member) WIRE_ELEMENTS(type, member, 8, 1)
#define WIRE_BYTES(type, member) WIRE_ELEMENTS(type, member, 1, 1)
/* An array of integers, each a component. */
#define WIRE_ARRAY(type, member) \
	WIRE_ELEMENTS(type, member, sizeof(*((type *)0)->member), G_N_ELEMENTS(((type *)0)->member))
/* Another layout, starting on a byte. Its components count as this one's. */
#define WIRE_NESTED(type, member, layout) \
	WIRE_MEMBER(type, member, .kind = WIRE_KIND_NESTED, .nested = &(layout))
/* Written as zero and ignored when read. It has a component number all the same. */
#define WIRE_RESERVED(width) \
	{ "reserved", .kind = WIRE_KIND_RESERVED, .bits = (width), .components = 1 }
/* clang-format on */

/* Each reads or writes exactly wire_size bytes. Decoding zeroes the struct's padding. */
static inline void wire_decode(const struct wire_layout *layout, const uint8_t *wire, void *value)
{
	layout->decode(wire, value);
}

static inline void wire_encode(const struct wire_layout *layout, const void *value, uint8_t *wire)
{
	layout->encode(value, wire);
}

/* Sets the bits of `wire` that the components in `component_mask` occupy, and clears the rest. */
void wire_mask(const struct wire_layout *layout, uint64_t component_mask, uint8_t *wire);

/* An unsigned integer of 1, 2, 4 or 8 bytes in host order. */
static inline uint64_t integer_load(const void *at, size_t size)
{
	switch (size) {
	case 1:
		return *(const uint8_t *)at;
	case 2:
		return *(const uint16_t *)at;
	case 4:
		return *(const uint32_t *)at;
	default:
		return *(const uint64_t *)at;
	}
}

static inline void integer_store(void *at, size_t size, uint64_t value)
{
	switch (size) {
	case 1:
		*(uint8_t *)at = (uint8_t)value;
		break;
	case 2:
		*(uint16_t *)at = (uint16_t)value;
		break;
	case 4:
		*(uint32_t *)at = (uint32_t)value;
		break;
	default:
		*(uint64_t *)at = value;
	}
}
