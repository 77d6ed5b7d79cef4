#include "replication/io/keyring.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ALARM_AFTER_US US_PER_S /* a reload with the file on both heads is over by then */
#define SAVE_AGAIN_US US_PER_S

LOG_EVENT(pair_key_stage, LEVEL_INFO, 30);
LOG_EVENT(pair_keys_unreadable, LEVEL_WARNING, 6);
ALARM(pair_key_half_replaced, ALARM_PAIR,
      "Put the same ha_key_file on both heads, and reload. Until then the earlier key works.");
ALARM(pair_keys_unsaved, ALARM_PAIR,
      "Free or repair the disk. Until then, restart no twin while the heads' keys differ.");

static const struct key_stage
	alone = { "unheard", "this twin accepts only the key that it last read from ha_key_file",
		  false },
	same = { "same", "both twins hold the same key, and this one accepts no other", false },
	retiring = { "retiring", "both twins hold the new key, and are retiring the earlier one",
		     false },
	new_unheard = { "new_unheard",
			"this twin has a new key, which is not in force until the other twin is "
			"heard to have it",
			true },
	new_here = { "new_here",
		     "this twin has a new key, which is not in force until the other twin has it",
		     true },
	new_there = { "new_there",
		      "the other twin has a new key, which is not in force until this twin has it",
		      true },
	different = { "different",
		      "the twins have different new keys, and neither of those is in force", true };

struct saving {
	struct job job;
	struct keyring *ring;
	char *path;
	struct pair_keys keys;
	GError *error;
};

struct keyring {
	struct runtime *runtime;
	char *path;
	struct pair_keys keys;
	enum peer_key peer_key;
	const struct key_stage *logged;
	struct timer raise_alarm, save_again;
	bool is_saving, has_changed_since;
};

/* The file: the keys' bytes, oldest first */

static void write_file(struct job *job)
{
	struct saving *saving = (struct saving *)job;

	g_file_set_contents_full(saving->path, (const char *)saving->keys.at,
				 (gssize)(saving->keys.count * sizeof(struct pair_key)),
				 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
				 &saving->error);
	explicit_bzero(saving->keys.at, sizeof saving->keys.at);
}

static void save(void *context);

static void finish_saving(struct job *job)
{
	g_autofree struct saving *saving = (struct saving *)job;
	g_autoptr(GError) error = saving->error;
	struct keyring *ring = saving->ring;

	ring->is_saving = false;
	if (error) {
		/* GLib's own message names a temporary file, and so would change at each try. */
		alarm_raise(ring->runtime, &pair_keys_unsaved, "%s cannot be written", ring->path);
		timer_start(&ring->save_again, SAVE_AGAIN_US);
	} else if (ring->has_changed_since) {
		save(ring);
	} else {
		alarm_clear(ring->runtime, &pair_keys_unsaved);
	}
}

static void save(void *context)
{
	struct keyring *ring = context;

	ring->has_changed_since = ring->is_saving;
	if (ring->is_saving)
		return;

	struct saving *saving = g_new(struct saving, 1);

	*saving = (struct saving){
		{ write_file, finish_saving }, ring, ring->path, .keys = ring->keys
	};
	ring->is_saving = true;
	runtime_start_job(ring->runtime, &saving->job);
}

static void load(struct keyring *ring)
{
	uint8_t bytes[sizeof ring->keys.at + 1];
	int fd = open(ring->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, bytes, sizeof bytes);

	if (size > 0 && size % sizeof(struct pair_key) == 0) {
		memcpy(ring->keys.at, bytes, size);
		ring->keys.count = size / sizeof(struct pair_key);
	} else if (size >= 0 || errno != ENOENT) {
		log_emit(ring->runtime, &pair_keys_unreadable,
			 "%s cannot be read (%s), so only the key of ha_key_file is accepted",
			 ring->path, size < 0 ? g_strerror(errno) : "it is damaged");
	}
	if (fd >= 0)
		close(fd);
	explicit_bzero(bytes, sizeof bytes);
}

/* The stages */

const struct key_stage *keyring_stage(const struct keyring *ring)
{
	bool has_earlier = ring->keys.count > 1;

	switch (ring->peer_key) {
	case PEER_KEY_UNHEARD:
		return has_earlier ? &new_unheard : &alone;
	case PEER_KEY_UNKNOWN:
		return has_earlier ? &different : &new_there;
	case PEER_KEY_EARLIER:
		return &new_here;
	default:
		return has_earlier ? &retiring : &same;
	}
}

static void raise_alarm(void *context)
{
	struct keyring *ring = context;

	alarm_raise(ring->runtime, &pair_key_half_replaced, "%s", keyring_stage(ring)->text);
}

static void report(struct keyring *ring)
{
	const struct key_stage *stage = keyring_stage(ring);

	if (stage->is_half_done) {
		timer_start_within(&ring->raise_alarm, ALARM_AFTER_US);
	} else {
		timer_stop(&ring->raise_alarm);
		alarm_clear(ring->runtime, &pair_key_half_replaced);
	}
	/* A twin that comes and goes is no news about the key. */
	if (stage != ring->logged && stage != &alone) {
		log_emit(ring->runtime, &pair_key_stage, "%s", stage->text);
		ring->logged = stage;
	}
}

/* The keys */

static void remove_key(struct pair_keys *keys, unsigned index)
{
	keys->count--;
	memmove(&keys->at[index], &keys->at[index + 1], (keys->count - index) * sizeof *keys->at);
	explicit_bzero(&keys->at[keys->count], sizeof *keys->at);
}

bool keyring_set_newest(struct keyring *ring, const struct pair_key *key)
{
	struct pair_keys *keys = &ring->keys;
	int index = pair_keys_find(keys, key);
	bool is_new = index < 0 || (unsigned)index + 1 < keys->count;

	if (index >= 0)
		remove_key(keys, index);
	else if (keys->count == PAIR_KEYS_MAX)
		remove_key(keys, 1); /* the oldest is the last that the twins agreed on */
	keys->at[keys->count++] = *key;
	/* Even an unchanged key, in case state_dir has been emptied. */
	save(ring);
	return is_new;
}

void keyring_set_peer_key(struct keyring *ring, enum peer_key peer_key)
{
	ring->peer_key = peer_key;
	if (peer_key == PEER_KEY_AGREED && ring->keys.count > 1) {
		while (ring->keys.count > 1)
			remove_key(&ring->keys, 0);
		save(ring);
	}
	report(ring);
}

const struct pair_keys *keyring_keys(const struct keyring *ring)
{
	return &ring->keys;
}

struct keyring *keyring_new(struct runtime *runtime, const char *state_dir,
			    const struct pair_key *key)
{
	struct keyring *ring = g_new0(struct keyring, 1);

	ring->runtime = runtime;
	ring->path = g_build_filename(state_dir, KEYRING_FILE, NULL);
	ring->logged = &same;
	timer_init(&ring->raise_alarm, runtime, raise_alarm, ring);
	timer_init(&ring->save_again, runtime, save, ring);
	load(ring);
	keyring_set_newest(ring, key);
	report(ring);
	return ring;
}

void keyring_free(struct keyring *ring)
{
	timer_stop(&ring->raise_alarm);
	timer_stop(&ring->save_again);
	g_free(ring->path);
	explicit_bzero(ring, sizeof *ring);
	g_free(ring);
}
