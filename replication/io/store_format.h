/* Private to the store: what its file looks like, and how it is read and written. */
#pragma once

#include "replication/io_ops.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define STORE_APPLICATION_ID 1416844109 /* "TsSM" */
#define STORE_FORMAT 1

/* clang-format off */
#define STORE_SCHEMA                                                                               \
	"PRAGMA application_id = " G_STRINGIFY(STORE_APPLICATION_ID) ";"                           \
	"PRAGMA user_version = " G_STRINGIFY(STORE_FORMAT) ";"                                     \
	"CREATE TABLE facts (kind INTEGER NOT NULL, key BLOB NOT NULL,"                            \
	" value BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;"
/* clang-format on */

/* SQLite checks its own structure only, and would hand back a LID with a bit flipped. FNV-1a. */
static inline uint32_t store_checksum(const uint8_t *bytes, size_t size)
{
	uint32_t sum = 0x811c9dc5;

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ bytes[i]) * 0x01000193;
	return sum;
}

enum store_condition {
	STORE_SOUND,
	STORE_DAMAGED,
	STORE_UNOPENED, /* which says nothing of what it holds */
	STORE_TOO_NEW,
};

struct store_reading {
	enum store_condition condition;
	char *detail;			 /* unless it is sound; to be freed */
	struct state *state;		 /* never NULL, and empty unless it is sound */
	unsigned rows, applied, refused; /* the other rows are of kinds that we do not know */
};

/* Writes nothing, so a full or read-only disk will do. The file need not exist. */
struct store_reading store_read(const char *path);
/* The same, but for the rows: it has no state. */
struct store_reading store_inspect(const char *path);
/* The file must exist, and be a store unless the batch replaces all. Returns SQLite's result. */
int store_write(const char *path, const struct disk_batch *batch);
