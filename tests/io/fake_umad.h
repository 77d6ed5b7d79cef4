/* Stands in for libibumad and Linux, with the errors and quirks that ibsim lacks. */
#pragma once

#include <glib.h>
#include <infiniband/umad.h>
#include <stdbool.h>

/* An adapter with one port. Its index is also its descriptor. */
struct fake_adapter {
	const char *name; /* NULL past the last */
	uint64_t guid;
	bool link_up, is_ethernet, lacks_qp0, is_removed, is_open;
	unsigned planes; /* if not zero, it shows so many ports, all alike */
	unsigned agents, agents_at_issm;
	long methods[256]; /* by class */
	GQueue inbox;
};

struct fake_umad {
	GMutex lock; /* for is_removed and the inbox, once a port is open */
	GCond changed;
	struct fake_adapter adapters[4];
	int register_errno, send_errno, interruptions;
	GByteArray *sent; /* the last ib_user_mad_t */
	int sent_fd;
};

extern struct fake_umad fake;

void fake_umad_reset(void);
void fake_umad_deliver(int fd, const ib_user_mad_t *header, const void *mad, size_t length);
void fake_umad_set_removed(int fd, bool is_removed);
