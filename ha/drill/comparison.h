/* Which differences between two readings of a port are faults, and how they are put to people. */
#pragma once

#include "ha/drill/env.h"
#include "sm/mad/attributes.h"

struct reading {
	uint16_t attribute;
	uint32_t modifier;
	uint8_t data[SMP_DATA_SIZE];
};

void compare_reading(struct drill_env *env, uint64_t guid, const struct reading *before,
		     const uint8_t *after);
/* A port's generation rises when it is told to reregister. */
void compare_generation(struct drill_env *env, uint64_t guid, uint32_t before);
