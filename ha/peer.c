#include "ha/peer.h"

#include "sm/base/log.h"
#include "sm/config/options.h"

LOG_EVENT(peer_greeted, LEVEL_INFO, 6);
LOG_EVENT(peer_unusable, LEVEL_ERROR, 1);

/* Adding a field or a frame needs no new version. Changing what one means does. */
enum {
	OLDEST_VERSION = 1,
	NEWEST_VERSION = 1,
	MAX_SETTINGS = 1024,
	/* A stall of either twin makes a burst of heartbeats late, and then they are in time. */
	DEAD_TIMES_OF_LATENESS = 3,
	MAX_DEAD_AFTER_MS = 60000, /* as the option allows */
};

struct peer {
	struct runtime *runtime;
	const struct config *config, *files;
	struct peer_link link;
	uint64_t own_guid, own_incarnation;

	enum {
		STREAM_CLOSED,
		STREAM_OPEN,
		STREAM_GREETED,
	} stream;
	uint64_t opened_us, closed_us;

	/* These outlast the stream. */
	struct peer_identity identity;
	uint32_t feature_level;
	GHashTable *settings; /* hashes by option */
	char *difference;
	struct heartbeat received, sent;
	uint64_t received_us;
	uint64_t late_since_us; /* zero unless each heartbeat since has been stale on arrival */
	uint32_t terms_ended;
	uint64_t last_vote_us; /* the clock of our last heartbeat that voted for it */
};

struct peer *peer_new(struct runtime *runtime, const struct config *config,
		      const struct config *files, const struct peer_link *link, uint64_t own_guid)
{
	struct peer *peer = g_new(struct peer, 1);

	*peer = (struct peer){ runtime,
			       config,
			       files,
			       *link,
			       own_guid,
			       runtime_random64(runtime),
			       .settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								 g_free) };
	return peer;
}

void peer_free(struct peer *peer)
{
	g_hash_table_unref(peer->settings);
	g_free(peer->difference);
	g_free(peer);
}

static void list_setting(void *context, const char *option, uint64_t hash)
{
	Pb__Setting setting = { MESSAGE(setting), (char *)option, hash };

	g_ptr_array_add(context, g_memdup2(&setting, sizeof setting));
}

static GPtrArray *settings_of(const struct config *config)
{
	GPtrArray *settings = g_ptr_array_new_with_free_func(g_free);

	config_fingerprint(config, list_setting, settings);
	return settings;
}

static void send_hello(struct peer *peer)
{
	g_autoptr(GPtrArray) settings = settings_of(peer->config), files = settings_of(peer->files);
	Pb__Hello hello = { MESSAGE(hello),
			    .oldest_version = OLDEST_VERSION,
			    .newest_version = NEWEST_VERSION,
			    .release = TWINSM_VERSION,
			    .guid = peer->own_guid,
			    .incarnation = peer->own_incarnation,
			    .priority = peer->config->sm_priority,
			    .dead_after_ms = peer->config->ha_dead_after_ms,
			    .n_settings = settings->len,
			    .settings = (Pb__Setting **)settings->pdata,
			    .feature_level = FEATURES_LATEST,
			    .n_file_settings = files->len,
			    .file_settings = (Pb__Setting **)files->pdata };

	FRAME_SEND(&peer->link, HELLO, hello, &hello);
}

/* An option that the other release lacks differs only if it cannot do without it. */
static bool differs(const struct peer *peer, const struct config_option *option,
		    const struct config *ours)
{
	const uint64_t *theirs = g_hash_table_lookup(peer->settings, option->name);

	if (theirs)
		return *theirs != option_hash(option, ours);

	g_autofree char *value = option_value(option, ours);

	return option->flags & OPTION_UPGRADED && g_hash_table_size(peer->settings) &&
	       !g_str_equal(value, option->initial);
}

static void compare_settings(struct peer *peer)
{
	GString *names = g_string_new(NULL);

	/* An older twin runs its files, so what we run must agree with them too. */
	EACH_SHARED_OPTION(option)
		if (differs(peer, option, peer->files) ||
		    (peer->feature_level < FEATURES_POLICY && differs(peer, option, peer->config)))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", option->name);
	g_free(peer->difference);
	peer->difference = g_string_free(names, !names->len);
}

void peer_open(struct peer *peer)
{
	peer->stream = STREAM_OPEN;
	peer->opened_us = runtime_now_us(peer->runtime);
	send_hello(peer);
}

void peer_close(struct peer *peer)
{
	if (peer_is_heard(peer))
		peer->closed_us = runtime_now_us(peer->runtime);
	peer->stream = STREAM_CLOSED;
}

void peer_drop(struct peer *peer)
{
	peer->stream = STREAM_CLOSED;
	peer->link.drop(peer->link.context);
}

void peer_config_changed(struct peer *peer)
{
	compare_settings(peer);
	if (peer_is_connected(peer))
		send_hello(peer);
}

static bool is_usable(const struct peer *peer, const Pb__Hello *hello)
{
	if (hello->oldest_version > NEWEST_VERSION || hello->newest_version < OLDEST_VERSION)
		log_emit(peer->runtime, &peer_unusable,
			 "the other twin runs release %.32s, which cannot pair with " TWINSM_VERSION
			 "; upgrade one release at a time",
			 hello->release);
	else if (hello->guid == peer->own_guid)
		log_emit(peer->runtime, &peer_unusable,
			 "the peer has our own port GUID: ha_peer must name the other head");
	else if (!hello->guid || MAX(hello->n_settings, hello->n_file_settings) > MAX_SETTINGS ||
		 hello->dead_after_ms > MAX_DEAD_AFTER_MS)
		log_emit(peer->runtime, &peer_unusable, "the peer's hello makes no sense");
	else
		return true;
	return false;
}

static void take_settings(struct peer *peer, Pb__Setting *const *settings, size_t count)
{
	g_hash_table_remove_all(peer->settings);
	for (size_t i = 0; i < count; i++)
		g_hash_table_replace(peer->settings, g_strdup(settings[i]->option),
				     g_memdup2(&settings[i]->hash, sizeof(uint64_t)));
}

void peer_receive_hello(struct peer *peer, const Pb__Hello *hello)
{
	if (!is_usable(peer, hello)) {
		peer->stream = STREAM_OPEN;
		return;
	}
	if (hello->incarnation != peer->identity.incarnation) {
		log_emit(peer->runtime, &peer_greeted,
			 "the other twin is port " GUID_FORMAT ", priority %u, release %.32s",
			 hello->guid, hello->priority, hello->release);
		/* Unless we heard its last process stop, that may have been master first. */
		peer->terms_ended += !peer_has_stopped(peer);
		peer->received = (struct heartbeat){ 0 };
		peer->received_us = peer->late_since_us = 0;
	}
	if (!peer_is_greeted(peer))
		peer->received.clock_us = peer->received.echo_us = peer->sent.echo_us = 0;
	peer->stream = STREAM_GREETED;
	peer->identity = (struct peer_identity){ hello->guid, hello->incarnation, hello->priority,
						 hello->dead_after_ms };
	peer->feature_level = hello->feature_level;
	if (hello->n_file_settings)
		take_settings(peer, hello->file_settings, hello->n_file_settings);
	else
		take_settings(peer, hello->settings, hello->n_settings);
	compare_settings(peer);
}

bool peer_receive_heartbeat(struct peer *peer, const Pb__Heartbeat *wire)
{
	struct heartbeat heartbeat = heartbeat_decode(wire);

	if (!heartbeat.clock_us || heartbeat.echo_us > peer->sent.clock_us)
		return false;
	peer->terms_ended += heartbeat.terms_ended - peer->received.terms_ended;
	peer->received = heartbeat;
	peer->received_us = runtime_now_us(peer->runtime);
	if (heartbeat.echo_us && peer->received_us < heartbeat.echo_us + dead_time_us(peer->config))
		peer->late_since_us = 0;
	else if (heartbeat.echo_us && !peer->late_since_us)
		peer->late_since_us = peer->received_us;
	return true;
}

void peer_send_heartbeat(struct peer *peer, struct heartbeat heartbeat, bool is_due)
{
	heartbeat.clock_us = MAX(runtime_now_us(peer->runtime), peer->sent.clock_us + 1);
	heartbeat.echo_us = peer->received.clock_us;
	if (!is_due && !heartbeat_has_changed(&peer->sent, &heartbeat))
		return;

	Pb__Heartbeat wire = heartbeat_encode(&heartbeat);

	peer->sent = heartbeat;
	if (heartbeat.standby.votes)
		peer->last_vote_us = heartbeat.clock_us;
	FRAME_SEND(&peer->link, HEARTBEAT, heartbeat, &wire);
}

const struct peer_identity *peer_identity(const struct peer *peer)
{
	return &peer->identity;
}

const struct heartbeat *peer_heartbeat(const struct peer *peer)
{
	return &peer->received;
}

enum feature_level peer_feature_level(const struct peer *peer)
{
	return MIN(peer->feature_level, FEATURES_LATEST);
}

const char *peer_config_difference(const struct peer *peer)
{
	return peer->difference;
}

uint32_t peer_terms_ended(const struct peer *peer)
{
	return peer->terms_ended;
}

bool peer_is_connected(const struct peer *peer)
{
	return peer->stream != STREAM_CLOSED;
}

bool peer_is_greeted(const struct peer *peer)
{
	return peer->stream == STREAM_GREETED;
}

uint64_t peer_opened_us(const struct peer *peer)
{
	return peer->opened_us;
}

uint64_t peer_received_us(const struct peer *peer)
{
	return peer->received_us;
}

uint64_t peer_heard_us(const struct peer *peer)
{
	uint64_t patience_us = DEAD_TIMES_OF_LATENESS * dead_time_us(peer->config);

	return peer->late_since_us ? MIN(peer->received_us, peer->late_since_us + patience_us)
				   : peer->received_us;
}

uint64_t peer_closed_us(const struct peer *peer)
{
	return peer->closed_us;
}

bool peer_is_heard(const struct peer *peer)
{
	return peer_is_greeted(peer) && peer->received.clock_us && !peer_has_stopped(peer) &&
	       peer_heard_us(peer) == peer->received_us &&
	       runtime_now_us(peer->runtime) < peer->received_us + dead_time_us(peer->config);
}

bool peer_is_fresh(const struct peer *peer, uint64_t within_us)
{
	return peer_is_heard(peer) && peer->received.echo_us &&
	       runtime_now_us(peer->runtime) < peer->received.echo_us + within_us;
}

/* Two votes may cross. One counts only if it was cast knowing that ours is withdrawn. */
bool peer_has_voted_for_us(const struct peer *peer)
{
	return peer->received.standby.votes && peer->received.echo_us > peer->last_vote_us &&
	       peer_is_fresh(peer, dead_time_us(peer->config));
}

bool peer_holds_lease(const struct peer *peer)
{
	return peer->sent.lease_us;
}
