/*
 * The keys that a twin accepts: that of ha_key_file, and those that it has replaced, until the
 * other twin has the new one too. They are kept in state_dir, since the file is all that a restart
 * would otherwise know.
 */
#pragma once

#include "replication/io/pair_key.h"
#include "sm/base/runtime.h"

#define KEYRING_FILE "pair-keys"

/* Which of our keys is the other twin's newest. */
enum peer_key {
	PEER_KEY_UNHEARD,
	PEER_KEY_UNKNOWN, /* none */
	PEER_KEY_EARLIER,
	PEER_KEY_NEWEST,
	PEER_KEY_AGREED, /* the newest, and it knows that this is our newest too */
};

struct key_stage {
	const char *name; /* stable: scripts read it */
	const char *text;
	bool is_half_done;
};

struct keyring *keyring_new(struct runtime *runtime, const char *state_dir,
			    const struct pair_key *key);
/* Once the loop has run out. */
void keyring_free(struct keyring *ring);

/*
 * Returns whether the newest was another. Follow it with keyring_set_peer_key, since what was said
 * there is then out of date.
 */
bool keyring_set_newest(struct keyring *ring, const struct pair_key *key);
/* PEER_KEY_AGREED retires the earlier keys. */
void keyring_set_peer_key(struct keyring *ring, enum peer_key peer_key);

/* The pointer stays valid, and follows every change. */
const struct pair_keys *keyring_keys(const struct keyring *ring);
const struct key_stage *keyring_stage(const struct keyring *ring);
