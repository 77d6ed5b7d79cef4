#include "ha/daemon/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

struct log_file {
	char *path; /* NULL for a standard stream */
	int fd;
	GThread *writer;

	uv_mutex_t lock;
	uv_cond_t changed;
	GString *waiting;
	uint64_t dropped;
	bool closing;
};

static void append_line(GString *text, const struct log_line *line)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *stamp = g_date_time_format(now, "%FT%T.%fZ");

	g_string_append_printf(text, "%s %s %s: %s\n", stamp, log_level_name(line->level),
			       line->event, line->text);
}

static int open_for_append(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);
}

static void follow_rotation(struct log_file *log)
{
	struct stat named, held;

	if (!log->path || (!stat(log->path, &named) && !fstat(log->fd, &held) &&
			   named.st_ino == held.st_ino && named.st_dev == held.st_dev))
		return;

	int fd = open_for_append(log->path);

	if (fd >= 0) {
		close(log->fd);
		log->fd = fd;
	}
}

/* Returns how many lines it could not write. */
static uint64_t write_lines(int fd, const GString *text)
{
	const char *at = text->str, *end = at + text->len;
	uint64_t lost = 0;

	while (at < end) {
		ssize_t written = write(fd, at, end - at);

		if (written < 0 && errno != EINTR)
			break;
		at += MAX(written, 0);
	}
	for (; at < end; at++)
		lost += *at == '\n';
	return lost;
}

/* Returns how many lost lines remain to be told of. */
static uint64_t report_lost_lines(int fd, uint64_t lost)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *words =
		g_strdup_printf("%" PRIu64 " lines were lost to a slow or full disk", lost);

	append_line(text, &(struct log_line){ "log_lines_lost", LEVEL_WARNING, words });
	return write_lines(fd, text) ? lost : 0;
}

static void *write_until_closed(void *context)
{
	struct log_file *log = context;
	uint64_t lost = 0;

	for (bool closing = false; !closing;) {
		uv_mutex_lock(&log->lock);
		while (!log->waiting->len && !log->closing)
			uv_cond_wait(&log->changed, &log->lock);

		g_autoptr(GString) batch = log->waiting;

		log->waiting = g_string_new(NULL);
		lost += log->dropped;
		log->dropped = 0;
		closing = log->closing;
		uv_mutex_unlock(&log->lock);

		if (batch->len)
			follow_rotation(log);
		lost += write_lines(log->fd, batch);
		if (lost)
			lost = report_lost_lines(log->fd, lost);
	}
	return NULL;
}

static int standard_stream(const char *path)
{
	if (!path || g_str_equal(path, "stderr"))
		return STDERR_FILENO;
	return g_str_equal(path, "stdout") || g_str_equal(path, "-") ? STDOUT_FILENO : -1;
}

struct log_file *log_file_open(const char *path, char **error)
{
	bool is_file = standard_stream(path) < 0;
	int fd = is_file ? open_for_append(path) : standard_stream(path);

	if (fd < 0) {
		*error =
			g_strdup_printf("cannot open the log file %s: %s", path, g_strerror(errno));
		return NULL;
	}

	struct log_file *log = g_new0(struct log_file, 1);

	log->path = is_file ? g_strdup(path) : NULL;
	log->fd = fd;
	log->waiting = g_string_new(NULL);
	uv_mutex_init(&log->lock);
	uv_cond_init(&log->changed);
	log->writer = g_thread_new("log", write_until_closed, log);
	return log;
}

void log_file_close(struct log_file *log)
{
	uv_mutex_lock(&log->lock);
	log->closing = true;
	uv_mutex_unlock(&log->lock);
	uv_cond_signal(&log->changed);
	g_thread_join(log->writer);

	if (log->path)
		close(log->fd);
	uv_cond_destroy(&log->changed);
	uv_mutex_destroy(&log->lock);
	g_string_free(log->waiting, TRUE);
	g_free(log->path);
	g_free(log);
}

void log_file_write(struct log_file *log, const struct log_line *line)
{
	uv_mutex_lock(&log->lock);
	if (log->waiting->len < LOG_BACKLOG_BYTES)
		append_line(log->waiting, line);
	else
		log->dropped++;
	uv_mutex_unlock(&log->lock);
	uv_cond_signal(&log->changed);
}

bool log_file_is_stderr(const struct log_file *log)
{
	return !log->path && log->fd == STDERR_FILENO;
}
