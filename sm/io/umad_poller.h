/*
 * Wakes the loop when a umad descriptor has input. ibsim's descriptors exist only for poll(), so
 * epoll cannot watch them, and a thread waits instead. It reads nothing: the loop reads until the
 * descriptor is empty and only then rearms it, so under load no MAD costs a switch of threads.
 */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* It starts armed. */
struct umad_poller *umad_poller_new(int umad_fd, uv_async_t *wake);
/* Blocks for a moment. */
void umad_poller_free(struct umad_poller *poller);
/* Does nothing if it is armed already. */
void umad_poller_arm(struct umad_poller *poller);
