#include "ha/daemon/history/history_file.h"

#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define COLUMNS "run, serial, time_us, head, level, event, text"
#define TABLE                                                                                      \
	"(number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER, serial INTEGER, time_us INTEGER," \
	" head TEXT, level TEXT, event TEXT, text TEXT, UNIQUE (run, serial));"
/* `number` is the order of arrival here, by which the other twin copies. */
#define SCHEMA                                                                                     \
	"CREATE TABLE IF NOT EXISTS events" TABLE                                                  \
	"CREATE INDEX IF NOT EXISTS by_time ON events (time_us);"                                  \
	"CREATE TABLE IF NOT EXISTS progress AS"                                                   \
	" SELECT random() AS file, 0 AS peer_file, 0 AS peer_number;"

static int run(sqlite3 *db, const char *statements)
{
	return sqlite3_exec(db, statements, NULL, NULL, NULL);
}

/* NULL if it fails, which every call on a statement then reports. */
static sqlite3_stmt *prepare(sqlite3 *db, const char *query, const int64_t *numbers, int count)
{
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(db, query, -1, &statement, NULL);
	for (int i = 0; statement && i < count; i++)
		sqlite3_bind_int64(statement, i + 1, numbers[i]);
	return statement;
}

#define PREPARE(db, query, ...)                                                                    \
	prepare(db, query, (const int64_t[]){ __VA_ARGS__ },                                       \
		sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))

static int step(sqlite3 *db, sqlite3_stmt *statement)
{
	int result = statement ? sqlite3_step(statement) : sqlite3_errcode(db);

	return result == SQLITE_DONE ? SQLITE_OK : result;
}

static int insert(sqlite3 *db, const char *query, const json_t *lines)
{
	g_autoptr(sqlite3_stmt) put = prepare(db, query, NULL, 0);
	int result = put ? SQLITE_OK : sqlite3_errcode(db);

	for (size_t i = 0; !result && i < json_array_size(lines); i++) {
		const json_t *line = json_array_get(lines, i);

		for (int column = 0; column < sqlite3_bind_parameter_count(put); column++) {
			const json_t *value = json_array_get(line, column);

			if (json_is_integer(value))
				sqlite3_bind_int64(put, column + 1, json_integer_value(value));
			else
				sqlite3_bind_text(put, column + 1, json_string_value(value), -1,
						  SQLITE_STATIC);
		}
		sqlite3_step(put);
		result = sqlite3_reset(put);
	}
	return result;
}

/* By time, and not by arrival, or two full files would hand their oldest lines back and forth. */
static int trim(sqlite3 *db, unsigned max_lines)
{
	g_autoptr(sqlite3_stmt) oldest =
		PREPARE(db,
			"DELETE FROM events WHERE number IN (SELECT number FROM events ORDER BY"
			" time_us LIMIT max(0, (SELECT count(*) FROM events) - ?))",
			max_lines);

	return step(db, oldest);
}

/* Not if this file has been replaced since the page was asked for. */
static int note_page(sqlite3 *db, const json_t *page)
{
	g_autoptr(sqlite3_stmt) update =
		PREPARE(db,
			"UPDATE progress SET peer_file = ?1, peer_number = ?3"
			" WHERE ?2 = 0 OR (peer_file = ?1 AND peer_number >= ?2)",
			member_number(page, "file"), member_number(page, "after"),
			member_number(page, "through"));

	return step(db, update);
}

static int write_lines(sqlite3 *db, const struct history_access *access)
{
	int result = run(db, "BEGIN;" SCHEMA);

	if (!result && json_array_size(access->lines)) {
		result = insert(db,
				"INSERT OR IGNORE INTO events (" COLUMNS ") VALUES (?,?,?,?,?,?,?)",
				access->lines);
		result = result ? result : trim(db, access->max_lines);
	}
	if (!result && access->question == HISTORY_PROGRESS && access->given)
		result = note_page(db, access->given);
	if (!result)
		result = run(db, "COMMIT");
	if (result)
		run(db, "ROLLBACK");
	return result;
}

static int read_progress(sqlite3 *db, struct history_access *access)
{
	g_autoptr(sqlite3_stmt) row =
		prepare(db, "SELECT peer_file, peer_number FROM progress", NULL, 0);
	int result = step(db, row);

	if (result != SQLITE_ROW)
		return result ? result : SQLITE_CORRUPT;
	access->answer = json_pack("{s:I, s:I}", "file", sqlite3_column_int64(row, 0), "after",
				   sqlite3_column_int64(row, 1));
	return SQLITE_OK;
}

static const char *text_at(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

static int read_page(sqlite3 *db, struct history_access *access)
{
	g_autoptr(sqlite3_stmt) own =
		prepare(db, "SELECT file, (SELECT max(number) FROM events) FROM progress", NULL, 0);
	int result = step(db, own);

	if (result != SQLITE_ROW)
		return result ? result : SQLITE_CORRUPT;

	json_int_t file = sqlite3_column_int64(own, 0);
	json_int_t after = member_number(access->given, "after");

	/* That place was in another file, or ours is a backup that has been put back. */
	if (file != member_number(access->given, "file") || after > sqlite3_column_int64(own, 1))
		after = 0;

	g_autoptr(sqlite3_stmt) row = PREPARE(
		db,
		"SELECT " COLUMNS ", number FROM events WHERE number > ? ORDER BY number LIMIT ?",
		after, HISTORY_PAGE_LINES);
	json_auto_t *lines = json_array();
	json_int_t through = after;

	while ((result = step(db, row)) == SQLITE_ROW) {
		json_array_append_new(
			lines, json_pack("[I, I, I, s?, s, s, s]", sqlite3_column_int64(row, 0),
					 sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
					 text_at(row, 3), text_at(row, 4), text_at(row, 5),
					 text_at(row, 6)));
		through = sqlite3_column_int64(row, 7);
	}
	if (!result)
		access->answer = json_pack("{s:I, s:I, s:I, s:O}", "file", file, "after", after,
					   "through", through, "lines", lines);
	return result;
}

static bool is_in_name(char character)
{
	return g_ascii_isalnum(character) || character == '-' || character == '_';
}

/* As a whole name: leaf-1 is not in leaf-12, nor node1 in node1.rack2. */
static bool has_name(const char *text, const char *name)
{
	for (const char *at = text; *name && (at = strstr(at, name)); at++) {
		const char *end = at + strlen(name);

		if ((at == text || (!is_in_name(at[-1]) && at[-1] != '.')) &&
		    !is_in_name(end[*end == '.']))
			return true;
	}
	return false;
}

static bool is_wanted(const char *text, const json_t *names)
{
	for (size_t i = 0; text && i < json_array_size(names); i++)
		if (has_name(text, json_string_value(json_array_get(names, i))))
			return true;
	return !names;
}

static void add_row(GString *rows, sqlite3_stmt *row, const json_t *heads)
{
	const char *head = text_at(row, 2);
	json_t *object =
		json_pack("{s:I, s:o, s:s, s:s, s:s, s:s?}", "number", sqlite3_column_int64(row, 0),
			  "time", time_json(sqlite3_column_int64(row, 1)), "level", text_at(row, 3),
			  "event", text_at(row, 4), "text", text_at(row, 5), "head",
			  head ? member_text_or(heads, head, head) : NULL);

	json_append_row(rows, object);
}

#define SELECT_FROM(source)                                                                        \
	"SELECT number, time_us, head, level, event, text FROM (SELECT * FROM " source             \
	" WHERE time_us BETWEEN ? AND ? ORDER BY time_us DESC LIMIT ?) ORDER BY time_us, serial"

static int read_rows(sqlite3 *db, struct history_access *access, bool is_written)
{
	const json_t *given = access->given;
	int result = SQLITE_OK;

	if (!is_written) {
		result = run(db, "CREATE TEMP TABLE unwritten" TABLE);
		result = result ? result
				: insert(db,
					 "INSERT OR IGNORE INTO unwritten (" COLUMNS
					 ") VALUES (?,?,?,?,?,?,?)",
					 access->lines);
	}
	if (result)
		return result;

	g_autoptr(sqlite3_stmt) row = PREPARE(
		db,
		is_written ? SELECT_FROM("events")
			   : SELECT_FROM("(SELECT * FROM events UNION ALL SELECT * FROM unwritten u"
					 " WHERE NOT EXISTS (SELECT 1 FROM events e"
					 " WHERE e.run = u.run AND e.serial = u.serial))"),
		MAX(member_number(given, "since_us"), 0),
		MIN(member_number(given, "until_us"), HISTORY_LAST_US),
		member_number(given, "last") ? member_number(given, "last") : -1);
	g_autoptr(GString) rows = g_string_new("[");

	while ((result = step(db, row)) == SQLITE_ROW)
		if (is_wanted(text_at(row, 5), json_object_get(given, "names")))
			add_row(rows, row, json_object_get(given, "heads"));
	if (!result)
		access->rows = g_string_append_c(g_steal_pointer(&rows), ']');
	return result;
}

static bool is_damage(int result)
{
	return result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
}

/* With a rollback journal nothing is mapped, so whoever empties the file cannot cause SIGBUS. */
static int use_file(struct history_access *access)
{
	g_autoptr(sqlite3) db = NULL;
	int opened = sqlite3_open_v2(access->path, &db, SQLITE_OPEN_READWRITE, NULL);

	if (!opened)
		opened = run(db, "PRAGMA busy_timeout = 1000; PRAGMA synchronous = NORMAL;"
				 "PRAGMA temp_store = MEMORY");
	if (opened)
		return opened;

	int written = write_lines(db, access), read = SQLITE_OK;

	if (is_damage(written))
		return written;
	if (access->question == HISTORY_PROGRESS && !written)
		read = read_progress(db, access);
	else if (access->question == HISTORY_PAGE)
		read = read_page(db, access);
	else if (access->question == HISTORY_ROWS)
		read = read_rows(db, access, !written);
	return read && (!written || is_damage(read)) ? read : written;
}

void history_file_access(struct history_access *access)
{
	/* SQLite would let everyone read it. */
	int fd = open(access->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
	int cause = fd < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);

	int result = use_file(access);
	g_autofree char *aside = g_strconcat(access->path, ".damaged", NULL);

	if (is_damage(result) && !rename(access->path, aside))
		access->failure =
			g_strdup_printf("%s is damaged, and is kept as %s", access->path, aside);
	else if (result)
		access->failure =
			g_strdup_printf("cannot use %s: %s", access->path,
					cause ? g_strerror(cause) : sqlite3_errstr(result));
}
