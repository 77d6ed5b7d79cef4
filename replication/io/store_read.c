#include "replication/codec.h"
#include "replication/io/store_format.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct row_reader {
	struct store_reading *reading;
	sqlite3_stmt *row;
	bool is_misfiled;
};

static void mark_damaged(struct store_reading *reading, const char *why)
{
	reading->condition = STORE_DAMAGED;
	reading->detail = g_strdup(why);
}

static void mark_failed(struct store_reading *reading, sqlite3 *db)
{
	int result = sqlite3_errcode(db);

	mark_damaged(reading, result == SQLITE_CANTOPEN ? g_strerror(sqlite3_system_errno(db))
							: sqlite3_errmsg(db));
	if (result == SQLITE_CANTOPEN || result == SQLITE_NOMEM)
		reading->condition = STORE_UNOPENED;
}

static void take_change(void *context, const struct change *change)
{
	struct row_reader *reader = context;
	g_autoptr(GByteArray) key = g_byte_array_new();

	codec_append_key(key, change);
	if (change->removed || (int)change->kind != sqlite3_column_int(reader->row, 0) ||
	    (int)key->len != sqlite3_column_bytes(reader->row, 1) ||
	    (key->len && memcmp(key->data, sqlite3_column_blob(reader->row, 1), key->len) != 0))
		reader->is_misfiled = true;
	else if (state_apply(reader->reading->state, change) < 0)
		reader->reading->refused++;
	else
		reader->reading->applied++;
}

/* Kinds are numbered parents first. */
static void read_records(sqlite3 *db, struct store_reading *reading)
{
	g_autoptr(sqlite3_stmt) row = NULL;
	int result = sqlite3_prepare_v2(
		db, "SELECT kind, key, value, checksum FROM facts ORDER BY kind, key", -1, &row,
		NULL);
	struct row_reader reader = { reading, row, false };
	const struct change_sink sink = { take_change, &reader };

	while (row && (result = sqlite3_step(row)) == SQLITE_ROW) {
		const uint8_t *value = sqlite3_column_blob(row, 2);
		size_t size = sqlite3_column_bytes(row, 2);

		if (store_checksum(value, size) != sqlite3_column_int64(row, 3)) {
			mark_damaged(reading, "a row fails its checksum");
			return;
		}
		if (codec_decode(value, size, &sink) != 1 || reader.is_misfiled) {
			mark_damaged(reading, "a row is malformed");
			return;
		}
		reading->rows++;
	}
	if (result != SQLITE_DONE)
		mark_failed(reading, db);
}

/* The first column of the first row, to be freed, or NULL. */
static char *ask(sqlite3 *db, const char *query)
{
	g_autoptr(sqlite3_stmt) row = NULL;

	if (sqlite3_prepare_v2(db, query, -1, &row, NULL) || sqlite3_step(row) != SQLITE_ROW)
		return NULL;
	return g_strdup((const char *)sqlite3_column_text(row, 0));
}

static int64_t ask_number(sqlite3 *db, const char *query)
{
	g_autofree char *answer = ask(db, query);

	return answer ? g_ascii_strtoll(answer, NULL, 10) : -1;
}

static void read_database(sqlite3 *db, struct store_reading *reading)
{
	int64_t application = ask_number(db, "PRAGMA application_id");
	int64_t format = ask_number(db, "PRAGMA user_version");

	if (application == STORE_APPLICATION_ID && format > STORE_FORMAT) {
		reading->condition = STORE_TOO_NEW;
		reading->detail = g_strdup_printf("it has format %" PRId64
						  ", and this release knows only up to %d",
						  format, STORE_FORMAT);
		return;
	}

	int64_t tables = ask_number(db, "SELECT count(*) FROM sqlite_schema");

	if (tables < 0) {
		mark_failed(reading, db);
		return;
	}
	if (!tables && !application)
		return; /* its first commit never came */

	g_autofree char *integrity = ask(db, "PRAGMA quick_check(1)");

	if (application != STORE_APPLICATION_ID || format != STORE_FORMAT)
		mark_damaged(reading, "it is not a twinsm store");
	else if (g_strcmp0(integrity, "ok"))
		mark_damaged(reading, "it fails SQLite's integrity check");
	else if (reading->state)
		read_records(db, reading);
}

static void read_file(const char *path, struct store_reading *reading)
{
	if (access(path, F_OK) && errno == ENOENT)
		return;

	g_autofree char *log_path = g_strconcat(path, "-wal", NULL);
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *escaped = g_uri_escape_string(absolute, "/", FALSE);
	/*
	 * SQLite must create neither a log nor the log's index. It keeps that in memory only under
	 * an exclusive lock, which a reader gets only where locks are not real.
	 */
	g_autofree char *uri =
		g_strconcat("file://", escaped,
			    access(log_path, F_OK) ? "?immutable=1" : "?vfs=unix-none", NULL);
	g_autoptr(sqlite3) db = NULL;

	if (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL)) {
		mark_failed(reading, db);
		return;
	}
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_exec(db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
	read_database(db, reading);
}

struct store_reading store_inspect(const char *path)
{
	struct store_reading reading = { 0 };

	read_file(path, &reading);
	return reading;
}

struct store_reading store_read(const char *path)
{
	struct store_reading reading = { .state = state_new() };

	read_file(path, &reading);
	if (reading.condition != STORE_SOUND) {
		state_free(reading.state);
		reading.state = state_new();
	}
	return reading;
}
