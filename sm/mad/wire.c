#include "sm/mad/wire_codec.h"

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
