#include "replication/codec.h"
#include "replication/io/store_format.h"

/*
 * EXCLUSIVE keeps the index of the write-ahead log in memory. Otherwise it is a mapped file, and
 * whoever empties that kills us with SIGBUS.
 */
#define SETTINGS                                                                                   \
	"PRAGMA busy_timeout = 2000; PRAGMA locking_mode = EXCLUSIVE;"                             \
	"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"

static int run(sqlite3 *db, const char *statements)
{
	return sqlite3_exec(db, statements, NULL, NULL, NULL);
}

static void bind_bytes(sqlite3_stmt *statement, int index, const GByteArray *bytes)
{
	/* A null pointer would bind NULL, not an empty blob. */
	sqlite3_bind_blob(statement, index, bytes->len ? (const void *)bytes->data : "",
			  (int)bytes->len, SQLITE_STATIC);
}

static int write_changes(sqlite3 *db, const GArray *changes)
{
	g_autoptr(GByteArray) key = g_byte_array_new(), value = g_byte_array_new();
	g_autoptr(sqlite3_stmt) put = NULL, remove = NULL;
	int result =
		sqlite3_prepare_v2(db, "REPLACE INTO facts VALUES (?, ?, ?, ?)", -1, &put, NULL);

	if (!result)
		result = sqlite3_prepare_v2(db, "DELETE FROM facts WHERE kind = ? AND key = ?", -1,
					    &remove, NULL);
	for (unsigned i = 0; !result && i < changes->len; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		sqlite3_stmt *statement = change->removed ? remove : put;

		codec_append_key(g_byte_array_set_size(key, 0), change);
		sqlite3_bind_int(statement, 1, change->kind);
		bind_bytes(statement, 2, key);
		if (!change->removed) {
			codec_append(g_byte_array_set_size(value, 0), change);
			bind_bytes(statement, 3, value);
			sqlite3_bind_int64(statement, 4, store_checksum(value->data, value->len));
		}
		sqlite3_step(statement);
		result = sqlite3_reset(statement);
	}
	return result;
}

int store_write(const char *path, const struct disk_batch *batch)
{
	g_autoptr(sqlite3) db = NULL; /* closing it rolls back, and removes the log */
	int result = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL);

	if (!result)
		result = run(db, SETTINGS "BEGIN IMMEDIATE");
	if (!result && batch->replaces_all)
		result = run(db, "DROP TABLE IF EXISTS facts;" STORE_SCHEMA);
	if (!result)
		result = write_changes(db, batch->changes);
	/* Closing would make this checkpoint too, but say nothing if it failed. */
	return result ? result : run(db, "COMMIT; PRAGMA wal_checkpoint");
}
