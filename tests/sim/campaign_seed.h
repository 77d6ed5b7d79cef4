/* One seed of the campaign: a random site, and a few rounds of random faults. */
#pragma once

#include "tests/sim/faults.h"

struct tally {
	uint64_t alone[FAULT_KINDS_MAX], in_storms[FAULT_KINDS_MAX];
	uint64_t takeovers[TAKEOVER_FOREIGN + 1][2]; /* by cause, and whether quiet */
	uint64_t longest_outage_us[FAULT_KINDS_MAX];
	uint64_t with_moving_lid, with_drift, with_sick_devices, acknowledgements,
		partition_changes, simulated_us;
	uint64_t lost, late, repeated, disk_failures;
};

/* Adds to the tally, and returns a hash of all that happened. A broken promise ends the process. */
uint64_t campaign_play_seed(uint64_t seed, unsigned trace_level, struct tally *tally);
