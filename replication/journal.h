/* Keeps the disk a moment behind the state. Nothing waits for it: its troubles are alarms. */
#pragma once

#include "replication/seam.h"
#include "sm/base/runtime.h"

/* The disk holds this state already. */
struct journal *journal_new(struct runtime *runtime, const struct disk *disk, struct state *state);
/* A write that is under way finishes by itself. */
void journal_free(struct journal *journal);

/* From now on the disk is to hold this state instead. */
void journal_switch(struct journal *journal, struct state *state);
/* Writes without delay from now on, and says whether all has been tried. */
bool journal_flush(struct journal *journal);
