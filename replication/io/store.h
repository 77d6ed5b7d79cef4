/* The durable records, in an SQLite file. See docs/store.md. */
#pragma once

#include "replication/io/state_dir.h"
#include "replication/io_ops.h"
#include "sm/base/runtime.h"

#define STORE_FILE "state.db"

/*
 * Reads what the folder holds into a new *stored. A file that cannot be used is set aside with an
 * alarm, and the state is then empty. Only a file of a newer format gives NULL and an *error.
 * The folder is held already. From now on the store holds it again whenever that is needed.
 */
struct store *store_open(struct runtime *runtime, struct state_dir *dir, struct state **stored,
			 char **error);
/* Once every job has finished. */
void store_free(struct store *store);

/* After a write has failed, the file lacks that batch: the next should replace all. */
struct disk store_disk(struct store *store);
