/* Keeps the disk a moment behind the state. Its troubles are alarms, and stop nothing. */
#pragma once

#include "replication/io_ops.h"
#include "sm/base/runtime.h"

/* The disk holds this state already. `written` is called after each write, even a failed one. */
struct store_writer *store_writer_new(struct runtime *runtime, const struct disk *disk,
				      struct state *state, void (*written)(void *context),
				      void *context);
/* A write that is under way finishes by itself. */
void store_writer_free(struct store_writer *writer);

/* From now on the disk is to hold this state instead. */
void store_writer_switch(struct store_writer *writer, struct state *state);
/* Writes without delay from now on, and says whether all has been tried since the first call. */
bool store_writer_flush(struct store_writer *writer);

/* Changes of partitions, drains and ports' keys are written without delay. This counts them. */
uint64_t store_writer_urgent_serial(const struct store_writer *writer);
/* Whether that many are on the disk, or have failed to get there. */
bool store_writer_has_tried(const struct store_writer *writer, uint64_t urgent_serial);
