#include "tests/unit/mad/specimen.h"

#include "tests/unit/cmocka_all.h"

void specimen_decode(unsigned seed, const struct wire_layout *layout, uint8_t *wire, void *value)
{
	uint8_t encoded[MAD_SIZE], unreserved[MAD_SIZE];

	for (unsigned i = 0; i < MAD_SIZE; i++)
		wire[i] = (uint8_t)mix64((uint64_t)seed * MAD_SIZE + i + 1);
	wire_decode(layout, wire, value);
	wire_encode(layout, value, encoded);
	wire_mask(layout, UINT64_MAX, unreserved);
	for (size_t i = 0; i < layout->wire_size; i++)
		assert_int_equal(encoded[i], wire[i] & unreserved[i]);
}
