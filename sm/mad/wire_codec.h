/*
 * For the files that define layouts. The walk over a layout's fields is inlined and unrolled for
 * each, so the compiler turns a table into plain loads, swaps and stores.
 */
#pragma once

#include "sm/mad/wire.h"

#include <assert.h>
#include <string.h>

#define WIRE_INLINE static inline __attribute__((always_inline))

/* Defines NAME_layout, for struct NAME, from the array NAME_fields. */
#define WIRE_LAYOUT(name, bytes)                                                                   \
	static void name##_from_wire(const uint8_t *restrict wire, void *restrict value)           \
	{                                                                                          \
		decode_fields(&name##_layout, wire, value);                                        \
	}                                                                                          \
	static void name##_to_wire(const void *restrict value, uint8_t *restrict wire)             \
	{                                                                                          \
		encode_fields(&name##_layout, value, wire);                                        \
	}                                                                                          \
	const struct wire_layout name##_layout = { #name,                                          \
						   bytes,                                          \
						   sizeof(struct name),                            \
						   name##_fields,                                  \
						   G_N_ELEMENTS(name##_fields),                    \
						   name##_from_wire,                               \
						   name##_to_wire }

WIRE_INLINE uint64_t low_bits(size_t count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Bit 0 is the top bit of the first byte. No integer of the IBA touches more than eight bytes. */
WIRE_INLINE uint64_t read_bits(const uint8_t *wire, size_t first, size_t count)
{
	size_t end = first % 8 + count, size = DIV_ROUND_UP(end, 8);
	uint64_t word = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		word = word << 8 | wire[first / 8 + i];
	return word >> (8 * size - end) & low_bits(count);
}

WIRE_INLINE void or_bits(uint8_t *wire, size_t first, size_t count, uint64_t value)
{
	size_t end = first % 8 + count, size = DIV_ROUND_UP(end, 8);
	uint64_t word = (value & low_bits(count)) << (8 * size - end);
	bool shares_a_byte = (first | count) % 8;

#pragma GCC unroll 8
	for (size_t i = 0; i < size; i++)
		wire[first / 8 + i] =
			(shares_a_byte ? wire[first / 8 + i] : 0) | word >> 8 * (size - 1 - i);
}

WIRE_INLINE size_t width_of(const struct wire_field *field)
{
	return field->nested ? 8 * field->nested->wire_size : field->bits;
}

WIRE_INLINE void decode_array(const struct wire_field *field, const uint8_t *wire, char *member)
{
	size_t step = field->element_size;

	if (step == 1)
		memcpy(member, wire, field->size);
	else
		for (size_t at = 0; at < field->size; at += step)
			integer_store(member + at, step, read_bits(wire + at, 0, 8 * step));
}

WIRE_INLINE void encode_array(const struct wire_field *field, const char *member, uint8_t *wire)
{
	size_t step = field->element_size;

	if (step == 1)
		memcpy(wire, member, field->size);
	else
		for (size_t at = 0; at < field->size; at += step)
			or_bits(wire + at, 0, 8 * step, integer_load(member + at, step));
}

WIRE_INLINE void decode_fields(const struct wire_layout *layout, const uint8_t *wire, void *value)
{
	size_t bit = 0;

	memset(value, 0, layout->struct_size);
#pragma GCC unroll 64
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct wire_field *field = &layout->fields[i];
		char *member = (char *)value + field->offset;

		if (field->kind == WIRE_KIND_INTEGER)
			integer_store(member, field->size, read_bits(wire, bit, field->bits));
		else if (field->kind == WIRE_KIND_ARRAY)
			decode_array(field, wire + bit / 8, member);
		else if (field->nested)
			wire_decode(field->nested, wire + bit / 8, member);
		bit += width_of(field);
	}
	assert(bit == 8 * layout->wire_size);
}

WIRE_INLINE void encode_fields(const struct wire_layout *layout, const void *value, uint8_t *wire)
{
	size_t bit = 0;

	memset(wire, 0, layout->wire_size);
#pragma GCC unroll 64
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct wire_field *field = &layout->fields[i];
		const char *member = (const char *)value + field->offset;

		if (field->kind == WIRE_KIND_INTEGER)
			or_bits(wire, bit, field->bits, integer_load(member, field->size));
		else if (field->kind == WIRE_KIND_ARRAY)
			encode_array(field, member, wire + bit / 8);
		else if (field->nested)
			wire_encode(field->nested, member, wire + bit / 8);
		bit += width_of(field);
	}
}
