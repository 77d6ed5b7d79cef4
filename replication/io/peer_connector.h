/* Keeps one stream up between the twins. Both listen, and each dials while it has none. */
#pragma once

#include "replication/io/keyring.h"
#include "replication/io_ops.h"
#include "sm/base/runtime.h"

#include <uv.h>

enum {
	PEER_HANDSHAKE_MS = 2000,
	PEER_CANDIDATES_MAX = 64, /* connections that have yet to prove themselves */
};

struct peer_events {
	void *context;
	void (*opened)(void *context); /* perhaps in place of an earlier stream */
	void (*closed)(void *context);
	void (*frame)(void *context, const uint8_t *frame, size_t size);
};

struct peer_setup {
	const char *listen, *peer; /* HOST:PORT */
	const struct pair_key *key;
	struct peer_events events;
	const char *state_dir;
};

struct peer_connector *peer_connector_new(uv_loop_t *loop, struct runtime *runtime,
					  const struct peer_setup *setup);
/* Returns NULL, or what went wrong, to be freed. Events come only from the loop. */
MUST_CHECK char *peer_connector_start(struct peer_connector *connector);
/* No event follows. Free it once the loop has run out. */
void peer_connector_close(struct peer_connector *connector);
void peer_connector_free(struct peer_connector *connector);

struct peer_link peer_connector_link(struct peer_connector *connector);

/* The key of ha_key_file, read again. The stream stays up. Returns whether it is new. */
bool peer_connector_set_key(struct peer_connector *connector, const struct pair_key *key);
const struct key_stage *peer_connector_key_stage(const struct peer_connector *connector);
