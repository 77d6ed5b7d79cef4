#include "sm/io/doorbell.h"

#include <errno.h>
#include <glib.h>
#include <infiniband/umad.h>

/* ibsim's poll() serves one descriptor, so no second one can interrupt it. */
#define STOP_WITHIN_MS 100

struct doorbell {
	int fd;
	uv_async_t *wake;
	GThread *thread;
	uv_mutex_t lock;
	uv_cond_t changed;
	bool armed, stopping;
};

/* Returns false when the thread is to end. */
static bool wait_until_armed(struct doorbell *doorbell)
{
	uv_mutex_lock(&doorbell->lock);
	while (!doorbell->armed && !doorbell->stopping)
		uv_cond_wait(&doorbell->changed, &doorbell->lock);

	bool stopping = doorbell->stopping;

	uv_mutex_unlock(&doorbell->lock);
	return !stopping;
}

static void *watch(void *context)
{
	struct doorbell *doorbell = context;

	while (wait_until_armed(doorbell)) {
		/* An error rings too: the read that follows tells a signal from a lost device. */
		if (umad_poll(doorbell->fd, STOP_WITHIN_MS) == -ETIMEDOUT)
			continue;
		uv_mutex_lock(&doorbell->lock);
		doorbell->armed = false;
		uv_mutex_unlock(&doorbell->lock);
		uv_async_send(doorbell->wake);
	}
	return NULL;
}

static void raise_flag(struct doorbell *doorbell, bool *flag)
{
	uv_mutex_lock(&doorbell->lock);

	bool was_raised = *flag;

	*flag = true;
	uv_mutex_unlock(&doorbell->lock);
	if (!was_raised)
		uv_cond_signal(&doorbell->changed);
}

struct doorbell *doorbell_new(int umad_fd, uv_async_t *wake)
{
	struct doorbell *doorbell = g_new(struct doorbell, 1);

	*doorbell = (struct doorbell){ .fd = umad_fd, .wake = wake, .armed = true };
	uv_mutex_init(&doorbell->lock);
	uv_cond_init(&doorbell->changed);
	doorbell->thread = g_thread_new("doorbell", watch, doorbell);
	return doorbell;
}

void doorbell_free(struct doorbell *doorbell)
{
	raise_flag(doorbell, &doorbell->stopping);
	g_thread_join(doorbell->thread);
	uv_cond_destroy(&doorbell->changed);
	uv_mutex_destroy(&doorbell->lock);
	g_free(doorbell);
}

void doorbell_arm(struct doorbell *doorbell)
{
	raise_flag(doorbell, &doorbell->armed);
}
