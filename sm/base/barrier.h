/* All that the SM knows of the pair: three questions, and a queue for those who must wait. */
#pragma once

#include "sm/base/util.h"

enum send_kind {
	SEND_REPLY, /* an SA reply, a Report or a TrapRepress */
	SEND_SET,   /* an SMP that changes the subnet */
};

enum id_parity {
	IDS_DENSE, /* the lowest free id */
	IDS_EVEN,  /* the twin may be ruling another part of the fabric, and takes the others */
	IDS_ODD,
};

struct ha_ops {
	void *context;
	/* May I send? Reads the clock, so ask just before each send. */
	bool (*may_send)(void *context, enum send_kind kind);
	/* Is this change committed? Changes are numbered by the state's serial. */
	bool (*is_committed)(void *context, uint64_t serial);
	/* Which LIDs, MLIDs and alias GUIDs may I take? */
	enum id_parity (*id_parity)(void *context);
};

/* Embedded in whatever waits. */
struct commit_wait {
	GList link;
	uint64_t serial;
	void (*committed)(void *context);
	void *context;
};

struct commit_barrier {
	struct ha_ops pair;
	GQueue waits; /* in order of serial */
};

static inline bool barrier_may_send(const struct commit_barrier *barrier, enum send_kind kind)
{
	return barrier->pair.may_send(barrier->pair.context, kind);
}

static inline bool barrier_is_committed(const struct commit_barrier *barrier, uint64_t serial)
{
	return barrier->pair.is_committed(barrier->pair.context, serial);
}

static inline enum id_parity barrier_id_parity(const struct commit_barrier *barrier)
{
	return barrier->pair.id_parity(barrier->pair.context);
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
/* Asks the questions again. */
void barrier_release(struct commit_barrier *barrier);
