/* What the SM asks of whoever replicates it, and a queue for those who wait for a commit. */
#pragma once

#include "sm/base/util.h"

enum send_kind {
	SEND_REPLY, /* an SA reply, a Report or a TrapRepress */
	SEND_SET,   /* an SMP that changes the subnet */
};

enum id_parity {
	IDS_DENSE, /* the lowest free id */
	IDS_EVEN,  /* the master of another part of the fabric takes the others */
	IDS_ODD,
};

struct ha_ops {
	void *context;
	/* Reads the clock, so ask just before each send. */
	bool (*may_send)(void *context, enum send_kind kind);
	/* Commits the changes up to the state's `serial`. Returns false if that takes a while. */
	bool (*try_commit)(void *context, uint64_t serial);
	/* Which LIDs, MLIDs and alias GUIDs to give out. */
	enum id_parity (*id_parity)(void *context);
	/* Whether the other twin is known to be of a release without keys for each port. */
	bool (*twin_is_older)(void *context);
	/* Whether the disk has every port's own M_Key and place, or cannot take them. */
	bool (*keys_are_stored)(void *context);
};

/* Embedded in whatever waits. */
struct commit_wait {
	GList link;
	uint64_t serial;
	void (*committed)(void *context);
	void *context;
};

struct commit_barrier {
	struct ha_ops ha;
	GQueue waits; /* in order of serial */
};

static inline bool barrier_may_send(const struct commit_barrier *barrier, enum send_kind kind)
{
	return barrier->ha.may_send(barrier->ha.context, kind);
}

static inline enum id_parity barrier_id_parity(const struct commit_barrier *barrier)
{
	return barrier->ha.id_parity(barrier->ha.context);
}

static inline bool barrier_twin_is_older(const struct commit_barrier *barrier)
{
	return barrier->ha.twin_is_older(barrier->ha.context);
}

static inline bool barrier_keys_are_stored(const struct commit_barrier *barrier)
{
	return barrier->ha.keys_are_stored(barrier->ha.context);
}

static inline bool id_has_parity(uint64_t id, enum id_parity parity)
{
	return parity == IDS_DENSE || (id & 1) == (parity == IDS_ODD);
}

/*
 * Calls back once `serial`, the state's latest, is committed and replies may be sent. That is
 * before this returns if it is so already and nobody else is waiting.
 */
void barrier_wait(struct commit_barrier *barrier, struct commit_wait *wait, uint64_t serial,
		  void (*committed)(void *context), void *context);
/* Does nothing to a wait that is over, or zeroed. */
void barrier_cancel(struct commit_barrier *barrier, struct commit_wait *wait);
/* Tries the waiting commits again. */
void barrier_release(struct commit_barrier *barrier);
