/*
 * Every read and write of SwitchInfo. It has no field mask and three parts of the SM change it, so
 * each switch has one read-modify-write under way at a time.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct switch_info_edit {
	bool clear_port_state_change;
	uint16_t lft_top, mft_top; /* zero: leave it */
	/* The state holds the switch's answer by then. The error is as in struct smp_result. */
	void (*done)(void *context, uint64_t guid, int error, bool was_late);
	void (*late)(void *context); /* optional, as in struct smp_request */
	void *context;
};

struct switch_infos *switch_infos_new(struct subnet *subnet);
void switch_infos_free(struct switch_infos *infos);

/* Reads a switch's SwitchInfo, and writes it back if the edit changes it. */
void switch_info_update(struct subnet *subnet, uint64_t guid, const struct switch_info_edit *edit);
