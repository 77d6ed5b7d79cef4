/* Decides which differences between two readings of an attribute are faults, and words them. */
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
/* A port's generation rises with each ClientReregister, which may also still be to come. */
void compare_reregistration(struct drill_env *env, const struct endport_record *before);
