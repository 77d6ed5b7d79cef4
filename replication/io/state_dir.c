#include "replication/io/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdbool.h>
#include <sys/file.h>
#include <unistd.h>

struct state_dir {
	char *path;
	int lock; /* on the folder itself, so that taking it needs no room on the disk */
};

struct state_dir *state_dir_new(const char *path)
{
	struct state_dir *dir = g_new(struct state_dir, 1);

	*dir = (struct state_dir){ g_strdup(path), -1 };
	return dir;
}

static void release(struct state_dir *dir)
{
	if (dir->lock >= 0)
		close(dir->lock);
	dir->lock = -1;
}

void state_dir_free(struct state_dir *dir)
{
	release(dir);
	g_free(dir->path);
	g_free(dir);
}

const char *state_dir_path(const struct state_dir *dir)
{
	return dir->path;
}

static bool is_held(const struct state_dir *dir)
{
	struct stat held, named;

	return dir->lock >= 0 && !fstat(dir->lock, &held) && !stat(dir->path, &named) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

char *state_dir_hold(struct state_dir *dir)
{
	if (is_held(dir))
		return NULL;
	release(dir);
	if (g_mkdir_with_parents(dir->path, 0700))
		return g_strdup_printf("cannot create state_dir %s: %s", dir->path,
				       g_strerror(errno));
	dir->lock = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir->lock < 0)
		return g_strdup_printf("cannot open state_dir %s: %s", dir->path,
				       g_strerror(errno));
	if (!flock(dir->lock, LOCK_EX | LOCK_NB))
		return NULL;

	const char *cause = errno == EWOULDBLOCK ? "another twinsm is using it" : g_strerror(errno);

	release(dir);
	return g_strdup_printf("cannot lock state_dir %s: %s", dir->path, cause);
}
