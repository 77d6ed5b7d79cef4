#include "sm/io/umad_poller.h"

#include <errno.h>
#include <glib.h>
#include <infiniband/umad.h>

/* ibsim's poll() serves one descriptor, so no second one can interrupt it. */
#define STOP_WITHIN_MS 100

struct umad_poller {
	int fd;
	uv_async_t *wake;
	GThread *thread;
	uv_mutex_t lock;
	uv_cond_t changed;
	bool armed, stopping;
};

/* Returns false when the thread is to end. */
static bool wait_until_armed(struct umad_poller *poller)
{
	uv_mutex_lock(&poller->lock);
	while (!poller->armed && !poller->stopping)
		uv_cond_wait(&poller->changed, &poller->lock);

	bool stopping = poller->stopping;

	uv_mutex_unlock(&poller->lock);
	return !stopping;
}

static void *watch(void *context)
{
	struct umad_poller *poller = context;

	while (wait_until_armed(poller)) {
		/* An error wakes the loop too, whose read tells a signal from a lost device. */
		if (umad_poll(poller->fd, STOP_WITHIN_MS) == -ETIMEDOUT)
			continue;
		uv_mutex_lock(&poller->lock);
		poller->armed = false;
		uv_mutex_unlock(&poller->lock);
		uv_async_send(poller->wake);
	}
	return NULL;
}

static void raise_flag(struct umad_poller *poller, bool *flag)
{
	uv_mutex_lock(&poller->lock);

	bool was_raised = *flag;

	*flag = true;
	uv_mutex_unlock(&poller->lock);
	if (!was_raised)
		uv_cond_signal(&poller->changed);
}

struct umad_poller *umad_poller_new(int umad_fd, uv_async_t *wake)
{
	struct umad_poller *poller = g_new(struct umad_poller, 1);

	*poller = (struct umad_poller){ .fd = umad_fd, .wake = wake, .armed = true };
	uv_mutex_init(&poller->lock);
	uv_cond_init(&poller->changed);
	poller->thread = g_thread_new("umad_poller", watch, poller);
	return poller;
}

void umad_poller_free(struct umad_poller *poller)
{
	raise_flag(poller, &poller->stopping);
	g_thread_join(poller->thread);
	uv_cond_destroy(&poller->changed);
	uv_mutex_destroy(&poller->lock);
	g_free(poller);
}

void umad_poller_arm(struct umad_poller *poller)
{
	raise_flag(poller, &poller->armed);
}
