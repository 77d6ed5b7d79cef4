/* A head's disk. A batch is staged when it is written, and lasts only once it is committed. */
#pragma once

#include "replication/io_ops.h"
#include "tests/sim/world.h"

struct sim_disk {
	GTree *records; /* struct change, by kind and key */
	struct disk_batch staged;
	bool is_failing;
	uint64_t latency_us;
	uint64_t commits, failures;
};

void disk_init(struct sim_disk *disk);
void disk_free(struct sim_disk *disk);
/* Returns NULL, or what went wrong, to be freed. */
char *disk_stage(struct sim_disk *disk, const struct disk_batch *batch);
/* Ends the staged batch, if there is one. */
void disk_settle(struct sim_disk *disk, bool commit);
void disk_erase(struct sim_disk *disk);
/* Fails the run if what is stored does not make a state. */
struct state *disk_load(const struct sim_disk *disk, const struct world *world);
