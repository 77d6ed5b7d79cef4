/*
 * ClientReregister, from the need for it to the expiry of what a port did not renew. Nothing else
 * writes an endport's needs_reregister or generation.
 */
#pragma once

#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/model/state.h"

/* The port may hold registrations that we do not. */
void reregistration_require(struct state *state, const struct endport *endport);
void reregistration_require_all(struct state *state);
/*
 * The other port whose LID this host is using, or NULL. The SA knows a requester by its LID, so the
 * host may have changed what that port has registered.
 */
const struct endport *reregistration_mistaken_for(const struct state *state,
						  const struct port *port);

/* The first record of a port: whatever it has registered, it was not with us. */
static inline struct endport_record reregistration_new_endport(uint64_t guid)
{
	return (struct endport_record){ .guid = guid, .needs_reregister = true };
}

static inline bool reregistration_is_pending(const struct port *port)
{
	return port->endport && port->endport->record.needs_reregister;
}

/* Starts the grace time anew for every port that an earlier master told to reregister. */
struct reregistration *reregistration_new(struct runtime *runtime, const struct config *config,
					  struct state *state);
void reregistration_free(struct reregistration *reregistration);

/* Just before the Set: what the port registers from now on is a renewal. */
void reregistration_begin(struct state *state, const struct endport *endport);
/* Before a port that is not Active leaves service. It keeps its alias GUIDs, if it asks again. */
void reregistration_note_reset(struct state *state, const struct endport *endport);
/*
 * The port has taken ClientReregister, or a Set that made it Active, after which it registers
 * unasked. What it does not renew in reregister_grace_s is dropped. `generation` is the port's when
 * that Set was sent: if a later one has begun, the need remains.
 */
void reregistration_end(struct reregistration *reregistration, const struct endport *endport,
			uint32_t generation);
/* The port cannot be told. */
void reregistration_skip(struct state *state, const struct endport *endport);
