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
static bool wait_until_armed(struct umad_poller *umad_poller)
{
	uv_mutex_lock(&umad_poller->lock);
	while (!umad_poller->armed && !umad_poller->stopping)
		uv_cond_wait(&umad_poller->changed, &umad_poller->lock);

	bool stopping = umad_poller->stopping;

	uv_mutex_unlock(&umad_poller->lock);
	return !stopping;
}

static void *watch(void *context)
{
	struct umad_poller *umad_poller = context;

	while (wait_until_armed(umad_poller)) {
		/* An error rings too: the read that follows tells a signal from a lost device. */
		if (umad_poll(umad_poller->fd, STOP_WITHIN_MS) == -ETIMEDOUT)
			continue;
		uv_mutex_lock(&umad_poller->lock);
		umad_poller->armed = false;
		uv_mutex_unlock(&umad_poller->lock);
		uv_async_send(umad_poller->wake);
	}
	return NULL;
}

static void raise_flag(struct umad_poller *umad_poller, bool *flag)
{
	uv_mutex_lock(&umad_poller->lock);

	bool was_raised = *flag;

	*flag = true;
	uv_mutex_unlock(&umad_poller->lock);
	if (!was_raised)
		uv_cond_signal(&umad_poller->changed);
}

struct umad_poller *umad_poller_new(int umad_fd, uv_async_t *wake)
{
	struct umad_poller *umad_poller = g_new(struct umad_poller, 1);

	*umad_poller = (struct umad_poller){ .fd = umad_fd, .wake = wake, .armed = true };
	uv_mutex_init(&umad_poller->lock);
	uv_cond_init(&umad_poller->changed);
	umad_poller->thread = g_thread_new("doorbell", watch, umad_poller);
	return umad_poller;
}

void umad_poller_free(struct umad_poller *umad_poller)
{
	raise_flag(umad_poller, &umad_poller->stopping);
	g_thread_join(umad_poller->thread);
	uv_cond_destroy(&umad_poller->changed);
	uv_mutex_destroy(&umad_poller->lock);
	g_free(umad_poller);
}

void umad_poller_arm(struct umad_poller *umad_poller)
{
	raise_flag(umad_poller, &umad_poller->armed);
}
