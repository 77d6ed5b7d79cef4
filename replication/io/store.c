#include "replication/io/store.h"

#include "replication/io/store_format.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

LOG_EVENT(store_loaded, LEVEL_INFO, 6);
LOG_EVENT(store_rows_refused, LEVEL_WARNING, 6);
ALARM(store_damaged, ALARM_PAIR,
      "Check the disk, then move the damaged file out of state_dir. What it held is learnt again "
      "from the twin or the fabric.");

#define LOOK_EVERY_US US_PER_S
/* An inspection reads the whole file, so a busy store has one less often the larger it is. */
#define BYTES_INSPECTED_PER_WRITE (512 << 10)

/* The alarm lasts until an operator has dealt with the file. */
struct reminder {
	struct job job; /* the disk is suspect, so a worker looks */
	struct timer timer;
	char *path;
	bool is_gone;
};

/* What shows that another program has written, replaced or removed a file. Zero if it is empty. */
struct stamp {
	uint64_t inode, size, modified_s, modified_ns;
};

struct stamps {
	struct stamp file, log;
};

/* No file stays open between batches, so all that we know of them is their stamps. */
struct store {
	struct reminder reminder;
	atomic_bool is_damaged; /* and still in the way */

	/* After store_open, only the worker that has the present batch touches the rest. */
	struct state_dir *dir;
	char *path;
	struct stamps stamps;
	unsigned uninspected_writes;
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

static struct stamp stamp_of(const char *path)
{
	struct stat file;

	if (stat(path, &file) || !file.st_size)
		return (struct stamp){ 0 };
	return (struct stamp){ file.st_ino, file.st_size, file.st_mtim.tv_sec,
			       file.st_mtim.tv_nsec };
}

/* Returns whether they differ from the last. */
static bool take_stamps(struct store *store)
{
	g_autofree char *log_path = g_strconcat(store->path, "-wal", NULL);
	struct stamps last = store->stamps;

	store->stamps = (struct stamps){ stamp_of(store->path), stamp_of(log_path) };
	return memcmp(&last, &store->stamps, sizeof last) != 0;
}

/* A file's clock ticks coarsely, and a write within the same tick as ours must show too. */
static void backdate(const char *path)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };

	clock_gettime(CLOCK_REALTIME_COARSE, &times[1]);
	times[1].tv_sec--;
	utimensat(AT_FDCWD, path, times, 0);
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
	store->stamps = (struct stamps){ 0 };
	return g_strdup_printf("it is kept as %s", new_path);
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

static char *give_up_file(struct store *store, const char *cause)
{
	g_autofree char *fate = set_aside(store);

	return g_strdup_printf("%s is damaged (%s); %s", store->path, cause, fate);
}

/* Sets the file aside, and says so, if it is no sound store. */
static char *inspect(struct store *store)
{
	struct store_reading reading = store_inspect(store->path);
	g_autofree char *detail = reading.detail;

	store->uninspected_writes = 0;
	if (reading.condition == STORE_UNOPENED)
		return g_strdup_printf("cannot read %s: %s", store->path, detail);
	return detail ? give_up_file(store, detail) : NULL;
}

static char *describe_change(const struct store *store)
{
	return g_strdup_printf("%s has been %s by another program", store->path,
			       access(store->path, F_OK) ? "removed" : "changed");
}

/* Each change is reported once. */
static char *find_change(struct store *store)
{
	if (!take_stamps(store))
		return NULL;

	char *damage = inspect(store);

	return damage ? damage : describe_change(store);
}

static char *commit(struct store *store, const struct disk_batch *batch)
{
	struct stamp before = store->stamps.file;
	int result =
		store_write(store->path, &(struct disk_batch){ batch->replaces_all || !before.size,
							       batch->changes, batch->is_urgent });

	backdate(store->path);
	take_stamps(store);
	if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
		return give_up_file(store, sqlite3_errstr(result));

	/* The new stamps hide what another program did while we wrote. */
	struct stamp after = store->stamps.file;
	bool is_due = ++store->uninspected_writes >= after.size / BYTES_INSPECTED_PER_WRITE;
	char *damage = is_due && !batch->is_urgent ? inspect(store) : NULL;

	if (damage)
		return damage;
	if (result)
		return g_strdup_printf("cannot write %s: %s", store->path, sqlite3_errstr(result));
	if (!after.size || (before.size && before.inode != after.inode))
		return describe_change(store);
	return NULL;
}

static char *write_batch(void *context, const struct disk_batch *batch)
{
	struct store *store = context;
	char *error = state_dir_hold(store->dir);

	if (error)
		return error;

	g_autofree char *fate = store->is_damaged ? set_aside(store) : NULL;

	if (store->is_damaged)
		return g_strdup_printf("%s is damaged; %s", store->path, fate);

	g_autofree char *change = find_change(store);

	if (!change && store->uninspected_writes && !batch->changes->len)
		change = inspect(store);
	if (store->is_damaged || (!batch->replaces_all && (change || !batch->changes->len)))
		return g_steal_pointer(&change);
	error = create_private(store->path);
	return error ? error : commit(store, batch);
}

static void report(struct runtime *runtime, struct store *store,
		   const struct store_reading *reading)
{
	if (reading->condition != STORE_SOUND) {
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
	if (reading->rows > reading->applied + reading->refused)
		log_emit(runtime, &store_rows_refused,
			 "left out %u records of %s that only a newer release can read",
			 reading->rows - reading->applied - reading->refused, store->path);
}

struct store *store_open(struct runtime *runtime, struct state_dir *dir, struct state **stored,
			 char **error)
{
	g_autofree char *path = g_build_filename(state_dir_path(dir), STORE_FILE, NULL);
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
		store->dir = dir;
		take_stamps(store);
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
	g_free(store->path);
	g_free(store);
}

struct disk store_disk(struct store *store)
{
	return (struct disk){ store, write_batch };
}
