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

struct pair_questions {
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

struct gate {
	struct pair_questions pair;
	GQueue waits; /* in order of serial */
};

static inline bool gate_may_send(const struct gate *gate, enum send_kind kind)
{
	return gate->pair.may_send(gate->pair.context, kind);
}

static inline bool gate_is_committed(const struct gate *gate, uint64_t serial)
{
	return gate->pair.is_committed(gate->pair.context, serial);
}

static inline enum id_parity gate_id_parity(const struct gate *gate)
{
	return gate->pair.id_parity(gate->pair.context);
}

static inline bool id_has_parity(uint64_t id, enum id_parity parity)
{
	return parity == IDS_DENSE || (id & 1) == (parity == IDS_ODD);
}

/*
 * Calls back once `serial`, the state's latest, is committed and replies may be sent. That is
 * before this returns if it is so already and nobody else is waiting.
 */
void gate_wait(struct gate *gate, struct commit_wait *wait, uint64_t serial,
	       void (*committed)(void *context), void *context);
/* Does nothing to a wait that is over, or zeroed. */
void gate_cancel(struct gate *gate, struct commit_wait *wait);
/* Asks the questions again. */
void gate_release(struct gate *gate);
