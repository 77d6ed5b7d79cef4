#include "sm/mad/wire.h"

#include <assert.h>
#include <string.h>

uint64_t integer_load(const void *at, size_t size)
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

void integer_store(void *at, size_t size, uint64_t value)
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

static uint64_t low_bits(size_t count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Bit 0 is the top bit of the first byte. No integer of the IBA touches more than eight bytes. */
static uint64_t read_bits(const uint8_t *wire, size_t first, size_t count)
{
	size_t end = first + count;
	uint64_t value = 0;

	for (size_t byte = first / 8; byte * 8 < end; byte++)
		value = value << 8 | wire[byte];
	return value >> (-end % 8) & low_bits(count);
}

static void or_bits(uint8_t *wire, size_t first, size_t count, uint64_t value)
{
	size_t end = first + count;

	value = (value & low_bits(count)) << (-end % 8);
	for (size_t byte = (end - 1) / 8; value; byte--, value >>= 8)
		wire[byte] |= (uint8_t)value;
}

static size_t width_of(const struct wire_field *field)
{
	return field->nested ? 8 * field->nested->wire_size : field->bits;
}

static void decode_array(const struct wire_field *field, const uint8_t *wire, char *member)
{
	size_t step = field->element_size;

	if (step == 1)
		memcpy(member, wire, field->size);
	else
		for (size_t at = 0; at < field->size; at += step)
			integer_store(member + at, step, read_bits(wire + at, 0, 8 * step));
}

static void encode_array(const struct wire_field *field, const char *member, uint8_t *wire)
{
	size_t step = field->element_size;

	if (step == 1)
		memcpy(wire, member, field->size);
	else
		for (size_t at = 0; at < field->size; at += step)
			or_bits(wire + at, 0, 8 * step, integer_load(member + at, step));
}

void wire_decode(const struct wire_layout *layout, const uint8_t *wire, void *value)
{
	size_t bit = 0;

	memset(value, 0, layout->struct_size);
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

void wire_encode(const struct wire_layout *layout, const void *value, uint8_t *wire)
{
	size_t bit = 0;

	memset(wire, 0, layout->wire_size);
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
	assert(bit == 8 * layout->wire_size);
}

static void fill_bits(uint8_t *wire, size_t first, size_t count)
{
	for (size_t done = 0; done < count; done += 32)
		or_bits(wire, first + done, MIN(32, count - done), UINT64_MAX);
}

/* Returns the components that are left for whatever follows the layout. */
static uint64_t mask_fields(const struct wire_layout *layout, uint64_t components, uint8_t *wire)
{
	size_t bit = 0;

	for (size_t i = 0; i < layout->field_count && components; i++) {
		const struct wire_field *field = &layout->fields[i];

		if (field->nested)
			components = mask_fields(field->nested, components, wire + bit / 8);
		for (size_t part = 0; part < field->components; part++, components >>= 1) {
			size_t width = field->bits / field->components;

			if (components & 1 && field->kind != WIRE_KIND_RESERVED)
				fill_bits(wire, bit + part * width, width);
		}
		bit += width_of(field);
	}
	return components;
}

void wire_mask(const struct wire_layout *layout, uint64_t component_mask, uint8_t *wire)
{
	memset(wire, 0, layout->wire_size);
	mask_fields(layout, component_mask, wire);
}
