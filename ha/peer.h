/* What is known of the other twin over Ethernet: its hello, and its latest heartbeat. */
#pragma once

#include "ha/heartbeat.h"

/*
 * What a release understands, beyond what a reader can skip. A new kind of record raises the level,
 * and is written only once peer_feature_level has reached it.
 */
enum feature_level {
	FEATURES_BASE,
	FEATURES_KNOWN_KINDS, /* a standby that skips a kind of record is not current */
	FEATURES_POLICY, /* the configuration and partitions are state, and commands are passed on
			  */
	FEATURES_LATEST = FEATURES_POLICY,
};

/* From its last hello. All is zero until there has been one. */
struct peer_identity {
	uint64_t guid, incarnation;
	unsigned priority, dead_after_ms;
};

/* It borrows both the configuration that runs, and the one in this head's files. */
struct peer *peer_new(struct runtime *runtime, const struct config *config,
		      const struct config *files, const struct peer_link *link, uint64_t own_guid);
void peer_free(struct peer *peer);

void peer_open(struct peer *peer);
void peer_close(struct peer *peer);
/* Ends the stream from our side. */
void peer_drop(struct peer *peer);
void peer_config_changed(struct peer *peer);

/* The peer counts as greeted only if we can work with it. */
void peer_receive_hello(struct peer *peer, const Pb__Hello *hello);
/* Returns whether it makes sense. */
bool peer_receive_heartbeat(struct peer *peer, const Pb__Heartbeat *wire);
/* Adds the clocks and sends it, if it is due or says something new. */
void peer_send_heartbeat(struct peer *peer, struct heartbeat heartbeat, bool is_due);

/* These outlast the stream. */
const struct peer_identity *peer_identity(const struct peer *peer);
const struct heartbeat *peer_heartbeat(const struct peer *peer);
/* The highest that both twins have. */
enum feature_level peer_feature_level(const struct peer *peer);
/* The shared options in which its files differ from ours, or NULL. */
const char *peer_config_difference(const struct peer *peer);
/* In all its processes, as far as we have heard. A restart counts as one. */
uint32_t peer_terms_ended(const struct peer *peer);

bool peer_is_connected(const struct peer *peer);
bool peer_is_greeted(const struct peer *peer);
uint64_t peer_opened_us(const struct peer *peer);
/* When its last heartbeat came, however late. */
uint64_t peer_received_us(const struct peer *peer);
/*
 * No vote or resignation counts over a link whose round trip stays above the dead time. So such a
 * link counts as silent, and the twins go by what they see in band.
 */
uint64_t peer_heard_us(const struct peer *peer);
/* When its end last closed a stream that was alive. */
uint64_t peer_closed_us(const struct peer *peer);

/* It has been heard within the dead time, on a stream that is still open. */
bool peer_is_heard(const struct peer *peer);
/* And it echoes a heartbeat that we sent within this long, so its own is no older. */
bool peer_is_fresh(const struct peer *peer, uint64_t within_us);
bool peer_has_voted_for_us(const struct peer *peer);
/* Whether our last heartbeat granted it a lease. */
bool peer_holds_lease(const struct peer *peer);

static inline uint64_t peer_guid(const struct peer *peer)
{
	return peer_identity(peer)->guid;
}

static inline bool peer_is_master(const struct peer *peer)
{
	return peer_is_heard(peer) && peer_heartbeat(peer)->state == SM_MASTER;
}

static inline bool peer_denies_being_master(const struct peer *peer)
{
	return peer_is_heard(peer) && peer_heartbeat(peer)->state != SM_MASTER;
}

static inline bool peer_has_stopped(const struct peer *peer)
{
	return peer_heartbeat(peer)->shutdown == SHUTDOWN_DONE;
}

static inline uint64_t dead_time_us(const struct config *config)
{
	return config->ha_dead_after_ms * US_PER_MS;
}
