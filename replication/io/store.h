/* The durable records, in an SQLite file. See docs/store.md. */
#pragma once

#include "replication/io_ops.h"
#include "sm/base/runtime.h"

#define STORE_FILE "state.db"

/*
 * Reads what the folder holds into a new *stored. A file that cannot be used is set aside with an
 * alarm, and the state is then empty. Only a file of a newer format gives NULL and an *error.
 */
struct store *store_open(struct runtime *runtime, const char *folder, struct state **stored,
			 char **error);
/* Once every job has finished. */
void store_free(struct store *store);

/* After a write has failed, the file lacks that batch: the next should replace all. */
struct disk store_disk(struct store *store);
