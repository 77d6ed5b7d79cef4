/* What is known of the other twin over Ethernet: its hello, and its latest heartbeat. */
#pragma once

#include "replication/frame.h"
#include "sm/base/runtime.h"
#include "sm/config/config.h"

/* Anyone may read it. */
struct peer {
	struct runtime *runtime;
	const struct config *config;
	struct peer_link link;
	uint64_t own_guid, own_incarnation;

	bool is_open, is_greeted;
	uint64_t opened_us;
	uint64_t closed_us; /* when its end last closed a stream that was alive */

	/* These outlast the stream. */
	uint64_t guid, incarnation;
	unsigned priority, dead_after_ms;
	GHashTable *settings; /* hashes by option */
	char *difference;     /* the options that differ from ours, or NULL */
	Pb__Heartbeat said, told;
	uint64_t heard_us;
	uint32_t reigns_ended;	  /* of all its processes, as far as we have heard */
	uint64_t last_consent_us; /* the clock of our last heartbeat that consented */
};

struct peer *peer_new(struct runtime *runtime, const struct config *config,
		      const struct peer_link *link, uint64_t own_guid);
void peer_free(struct peer *peer);

void peer_open(struct peer *peer);
void peer_close(struct peer *peer);
/* Ends the stream from our side. */
void peer_drop(struct peer *peer);
void peer_config_changed(struct peer *peer);

/* The peer counts as greeted only if we can work with it. */
void peer_receive_hello(struct peer *peer, const Pb__Hello *hello);
/* Returns whether it makes sense. */
bool peer_receive_heartbeat(struct peer *peer, const Pb__Heartbeat *heartbeat);
/* Adds the clocks and sends it, if it is due or says something new. */
void peer_tell(struct peer *peer, Pb__Heartbeat heartbeat, bool is_due);

/* It has been heard within the dead time, on a stream that is still open. */
bool peer_is_heard(const struct peer *peer);
/* And it has heard something that we said within this long, so what it says is no old news. */
bool peer_is_fresh(const struct peer *peer, uint64_t within_us);

/* It is not heard, and has not said goodbye: for all we know, it is master. */
static inline bool peer_is_unaccounted_for(const struct peer *peer)
{
	return !peer_is_heard(peer) && !peer->said.is_gone;
}

static inline uint64_t dead_time_us(const struct config *config)
{
	return config->ha_dead_after_ms * US_PER_MS;
}
