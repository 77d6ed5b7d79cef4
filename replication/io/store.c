#include "replication/io/store.h"

#include "replication/codec.h"
#include "replication/io/store_format.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

LOG_EVENT(store_loaded, LEVEL_INFO, 6);
LOG_EVENT(store_rows_refused, LEVEL_WARNING, 6);
ALARM(store_damaged, ALARM_PAIR,
      "Check the disk, then move the damaged file out of state_dir. What it held is learnt again "
      "from the twin or the fabric.");

#define LOOK_EVERY_US US_PER_S

/* The alarm lasts until an operator has dealt with the file. */
struct reminder {
	struct job job; /* the disk is suspect, so a worker looks */
	struct timer timer;
	char *path;
	bool is_gone;
};

struct store {
	struct reminder reminder;
	atomic_bool is_damaged; /* and still in the way */

	/* After store_open, only the worker that has the present batch touches the rest. */
	char *path;
	sqlite3 *db; /* NULL until the first write, and after a failed one */
	sqlite3_stmt *put, *remove;
	GByteArray *key, *value;
};

static void look_for_file(struct job *job)
{
	struct store *store = (struct store *)job;

	store->reminder.is_gone =
		!store->is_damaged && access(store->reminder.path, F_OK) && errno == ENOENT;
}

static void finish_looking(struct job *job)
{
	struct reminder *reminder = (struct reminder *)job;

	if (reminder->is_gone)
		alarm_clear(reminder->timer.runtime, &store_damaged);
	else
		timer_start(&reminder->timer, LOOK_EVERY_US);
}

static void start_looking(void *context)
{
	struct reminder *reminder = context;

	runtime_start_job(reminder->timer.runtime, &reminder->job);
}

static void disconnect(struct store *store)
{
	g_clear_pointer(&store->put, sqlite3_finalize);
	g_clear_pointer(&store->remove, sqlite3_finalize);
	g_clear_pointer(&store->db, sqlite3_close);
}

static char *unused_name(const char *path)
{
	for (unsigned number = 1;; number++) {
		g_autofree char *name = g_strdup_printf("%s.damaged-%u", path, number);
		g_autofree char *log_name = g_strconcat(name, "-wal", NULL);

		if (access(name, F_OK) && access(log_name, F_OK))
			return g_steal_pointer(&name);
	}
}

/* Returns what became of the file, to be freed. */
static char *set_aside(struct store *store)
{
	/* The file itself goes last, so that a new one never meets the old one's log. */
	static const char *const suffixes[] = { "-wal", "-shm", "-journal", "" };
	g_autofree char *new_path = unused_name(store->path);

	store->is_damaged = true;
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *from = g_strconcat(store->path, suffixes[i], NULL);
		g_autofree char *to = g_strconcat(new_path, suffixes[i], NULL);

		if (rename(from, to) && errno != ENOENT)
			return g_strdup_printf("it cannot be set aside: %s", g_strerror(errno));
	}
	store->is_damaged = false;
	return g_strdup_printf("it is kept as %s", new_path);
}

static int run(struct store *store, const char *statements)
{
	return sqlite3_exec(store->db, statements, NULL, NULL, NULL);
}

static int connect_database(struct store *store)
{
	int result = sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE, NULL);

	if (!result)
		result =
			run(store, "PRAGMA busy_timeout = 2000; PRAGMA journal_mode = WAL;"
				   "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608;"
				   "BEGIN IMMEDIATE;" STORE_SCHEMA "COMMIT");
	if (!result)
		result = sqlite3_prepare_v2(store->db, "REPLACE INTO facts VALUES (?, ?, ?, ?)", -1,
					    &store->put, NULL);
	if (!result)
		result = sqlite3_prepare_v2(store->db,
					    "DELETE FROM facts WHERE kind = ? AND key = ?", -1,
					    &store->remove, NULL);
	return result;
}

static void bind_bytes(sqlite3_stmt *statement, int index, const GByteArray *bytes)
{
	/* A null pointer would bind NULL, not an empty blob. */
	sqlite3_bind_blob(statement, index, bytes->len ? (const void *)bytes->data : "",
			  (int)bytes->len, SQLITE_STATIC);
}

static int write_change(struct store *store, const struct change *change)
{
	sqlite3_stmt *statement = change->removed ? store->remove : store->put;

	codec_append_key(g_byte_array_set_size(store->key, 0), change);
	sqlite3_bind_int(statement, 1, change->kind);
	bind_bytes(statement, 2, store->key);
	if (!change->removed) {
		codec_append(g_byte_array_set_size(store->value, 0), change);
		bind_bytes(statement, 3, store->value);
		sqlite3_bind_int64(statement, 4,
				   store_checksum(store->value->data, store->value->len));
	}
	sqlite3_step(statement);
	return sqlite3_reset(statement);
}

static int commit(struct store *store, const struct disk_batch *batch)
{
	int result = store->db ? SQLITE_OK : connect_database(store);

	if (!result)
		result = run(store, "BEGIN IMMEDIATE");
	if (!result && batch->replaces_all)
		result = run(store, "DELETE FROM facts");
	for (unsigned i = 0; !result && i < batch->changes->len; i++)
		result = write_change(store, &g_array_index(batch->changes, struct change, i));
	return result ? result : run(store, "COMMIT");
}

/* The file holds M_Keys, and SQLite would let everyone read it. Its log takes the same mode. */
static char *create_private(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return g_strdup_printf("cannot write %s: %s", path, g_strerror(errno));
	close(fd);
	return NULL;
}

static char *recover(struct store *store, int result)
{
	g_autofree char *cause = g_strdup(sqlite3_errmsg(store->db));

	if (result != SQLITE_CORRUPT && result != SQLITE_NOTADB) {
		disconnect(store); /* which rolls back */
		return g_strdup_printf("cannot write %s: %s", store->path, cause);
	}
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	disconnect(store);

	g_autofree char *fate = set_aside(store);

	return g_strdup_printf("%s is damaged (%s); %s", store->path, cause, fate);
}

static char *write_batch(void *context, const struct disk_batch *batch)
{
	struct store *store = context;
	g_autofree char *fate = store->is_damaged ? set_aside(store) : NULL;

	if (store->is_damaged)
		return g_strdup_printf("%s is damaged; %s", store->path, fate);
	/* SQLite would go on writing to a file that has no name. */
	if (store->db && access(store->path, F_OK)) {
		disconnect(store);
		return g_strdup_printf("%s has been removed", store->path);
	}

	char *error = store->db ? NULL : create_private(store->path);
	int result = error ? SQLITE_OK : commit(store, batch);

	return result ? recover(store, result) : error;
}

static void report(struct runtime *runtime, struct store *store,
		   const struct store_reading *reading)
{
	if (reading->condition == STORE_DAMAGED) {
		store->reminder.path = unused_name(store->path);

		g_autofree char *fate = set_aside(store);

		alarm_raise(runtime, &store_damaged, "%s cannot be used (%s); %s", store->path,
			    reading->detail, fate);
		timer_start(&store->reminder.timer, LOOK_EVERY_US);
		return;
	}
	if (reading->applied)
		log_emit(runtime, &store_loaded, "read %u records from %s", reading->applied,
			 store->path);
	if (reading->refused)
		log_emit(runtime, &store_rows_refused,
			 "left out %u records of %s that do not fit the others", reading->refused,
			 store->path);
}

struct store *store_open(struct runtime *runtime, const char *folder, struct state **stored,
			 char **error)
{
	g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
	struct store_reading reading = store_read(path);
	struct store *store = NULL;

	if (reading.condition == STORE_TOO_NEW) {
		*error = g_strdup_printf("%s was written by a newer twinsm: %s. Upgrade, or move "
					 "the file away",
					 path, reading.detail);
		state_free(reading.state);
	} else {
		store = g_new0(struct store, 1);
		store->path = g_steal_pointer(&path);
		store->key = g_byte_array_new();
		store->value = g_byte_array_new();
		store->reminder.job = (struct job){ look_for_file, finish_looking };
		timer_init(&store->reminder.timer, runtime, start_looking, &store->reminder);
		report(runtime, store, &reading);
		*stored = reading.state;
	}
	g_free(reading.detail);
	return store;
}

void store_free(struct store *store)
{
	timer_stop(&store->reminder.timer);
	g_free(store->reminder.path);
	disconnect(store);
	g_byte_array_unref(store->key);
	g_byte_array_unref(store->value);
	g_free(store->path);
	g_free(store);
}

struct disk store_disk(struct store *store)
{
	return (struct disk){ store, write_batch };
}
