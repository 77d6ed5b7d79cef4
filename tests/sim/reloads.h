/* An operator who edits the files and reloads amid other faults, and what must hold through that.
 */
#pragma once

#include "tests/sim/sim.h"

/* Each is a fault. This one edits both heads' files or the master's, and asks the master. */
void reloads_change_partitions(struct sim *sim, struct head *head);
/* The same, for ha_dead_after_ms, master_sm_lid, lmc or the prefix. */
void reloads_change_addressing(struct sim *sim, struct head *head);
void reloads_roll_back(struct sim *sim, struct head *head);
/* The head reads a partitions file that nobody ever asks for. */
void reloads_mislead(struct sim *sim, struct head *head);

/* Gives both heads the same files again, if any of those has struck. */
void reloads_end(struct sim *sim);

/* No port holds a key that no version gave it. */
void reloads_check_keys(struct sim *sim);
/* For a twin that takes over quietly, or says that it could: it has every change that was granted.
 */
void reloads_check_granted(struct sim *sim, const struct head *head);
/* A twin has become master. */
void reloads_note_term(struct sim *sim, const struct head *master);
