/* Random bytes for holding a codec against another reader of the same layout. */
#pragma once

#include "sm/mad/records.h"

enum {
	SPECIMENS = 64 /* enough for each bit to be seen both set and clear */
};

/* Fills MAD_SIZE bytes from the seed and decodes them. Fails unless they also encode back. */
void specimen_decode(unsigned seed, const struct wire_layout *layout, uint8_t *wire, void *value);

/* Runs the block for each specimen, with its bytes in `wire` and its decoded form in `ours`. */
#define EACH_SPECIMEN(name)                                                                        \
	_Alignas(8) uint8_t wire[MAD_SIZE];                                                        \
	struct name ours;                                                                          \
	for (unsigned seed = 0;                                                                    \
	     seed < SPECIMENS && (specimen_decode(seed, &name##_layout, wire, &ours), true);       \
	     seed++)
