/*
 * The partitions in force: those of the file and those made at run time, as one. Should both have a
 * key, the file's partition is in force and the other is not.
 */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/* What partitions_keys_of and the QoS policy need to know of an end port. */
struct partition_port partition_port_of(const struct state *state, const struct port *port);

/* The membership bit is ignored. NULL if there is none. */
const struct partition *partition_with_key(const struct config *config, const struct state *state,
					   uint16_t pkey);
/* The one with the lowest key from this on, or NULL. */
const struct partition *partition_from_key(const struct config *config, const struct state *state,
					   unsigned pkey);
const struct partition *partition_named(const struct config *config, const struct state *state,
					const char *name);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_PARTITION(item, config, state)                                                        \
	for (const struct partition *item = partition_from_key(config, state, 0); item;            \
	     item = partition_from_key(config, state, item->pkey + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* No port is in more than this many. */
size_t partition_count(const struct config *config, const struct state *state);
/* The SL of paths in a partition: 0 if qos is off, or if there is no such partition. */
uint8_t partition_sl(const struct config *config, const struct state *state, uint16_t pkey);
/* The permanent groups, as struct sa_member_record with no MLID. To be freed. */
GArray *partition_groups(const struct config *config, const struct state *state);

/* NULL, or which keys of run-time partitions the configuration takes, to be freed. */
char *partition_keys_taken(const struct config *config, const struct state *state);
/* A partitions.conf that gives every port the keys that it has now. */
GString *partition_export(const struct config *config, const struct state *state);
