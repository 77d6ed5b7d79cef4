#include "ha/peer.h"

#include "sm/base/log.h"

LOG_EVENT(peer_greeted, LEVEL_INFO, 6);
LOG_EVENT(peer_unusable, LEVEL_ERROR, 1);

/* Adding a field or a frame needs no new version. Changing what one means does. */
enum {
	OLDEST_VERSION = 1,
	NEWEST_VERSION = 1,
	MAX_SETTINGS = 1024,
	MAX_DEAD_AFTER_MS = 60000, /* as the option allows */
};

struct peer *peer_new(struct runtime *runtime, const struct config *config,
		      const struct peer_link *link, uint64_t own_guid)
{
	struct peer *peer = g_new(struct peer, 1);

	*peer = (struct peer){ runtime,
			       config,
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

static GPtrArray *own_settings(const struct peer *peer)
{
	GPtrArray *settings = g_ptr_array_new_with_free_func(g_free);

	config_fingerprint(peer->config, list_setting, settings);
	return settings;
}

static void send_hello(struct peer *peer)
{
	g_autoptr(GPtrArray) settings = own_settings(peer);
	Pb__Hello hello = { MESSAGE(hello),
			    .oldest_version = OLDEST_VERSION,
			    .newest_version = NEWEST_VERSION,
			    .release = TWINSM_VERSION,
			    .guid = peer->own_guid,
			    .incarnation = peer->own_incarnation,
			    .priority = peer->config->sm_priority,
			    .dead_after_ms = peer->config->ha_dead_after_ms,
			    .n_settings = settings->len,
			    .settings = (Pb__Setting **)settings->pdata };

	FRAME_SEND(&peer->link, HELLO, hello, &hello);
}

/* An option that only one release has cannot differ. */
static void compare_settings(struct peer *peer)
{
	g_autoptr(GPtrArray) settings = own_settings(peer);
	GString *names = g_string_new(NULL);

	EACH_ITEM(const Pb__Setting, ours, settings) {
		const uint64_t *theirs = g_hash_table_lookup(peer->settings, ours->option);

		if (theirs && *theirs != ours->hash)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", ours->option);
	}
	g_free(peer->difference);
	peer->difference = g_string_free(names, !names->len);
}

void peer_open(struct peer *peer)
{
	peer->is_open = true;
	peer->opened_us = runtime_now_us(peer->runtime);
	peer->is_greeted = false;
	send_hello(peer);
}

void peer_close(struct peer *peer)
{
	if (peer_is_heard(peer))
		peer->closed_us = runtime_now_us(peer->runtime);
	peer->is_open = peer->is_greeted = false;
}

void peer_drop(struct peer *peer)
{
	peer->is_open = peer->is_greeted = false;
	peer->link.drop(peer->link.context);
}

void peer_config_changed(struct peer *peer)
{
	compare_settings(peer);
	if (peer->is_open)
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
	else if (!hello->guid || hello->n_settings > MAX_SETTINGS ||
		 hello->dead_after_ms > MAX_DEAD_AFTER_MS)
		log_emit(peer->runtime, &peer_unusable, "the peer's hello makes no sense");
	else
		return true;
	return false;
}

void peer_receive_hello(struct peer *peer, const Pb__Hello *hello)
{
	if (!is_usable(peer, hello)) {
		peer->is_greeted = false;
		return;
	}
	if (hello->incarnation != peer->incarnation) {
		log_emit(peer->runtime, &peer_greeted,
			 "the other twin is port " GUID_FORMAT ", priority %u, release %.32s",
			 hello->guid, hello->priority, hello->release);
		/* Unless its last process said goodbye to us, that may have been master first. */
		peer->reigns_ended += !peer->said.is_gone;
		peer->said = (Pb__Heartbeat){ 0 };
		peer->heard_us = 0;
	}
	if (!peer->is_greeted)
		peer->said.clock_us = peer->said.echo_us = peer->told.echo_us = 0;
	peer->is_greeted = true;
	peer->guid = hello->guid;
	peer->incarnation = hello->incarnation;
	peer->priority = hello->priority;
	peer->dead_after_ms = hello->dead_after_ms;
	g_hash_table_remove_all(peer->settings);
	for (size_t i = 0; i < hello->n_settings; i++)
		g_hash_table_replace(peer->settings, g_strdup(hello->settings[i]->option),
				     g_memdup2(&hello->settings[i]->hash, sizeof(uint64_t)));
	compare_settings(peer);
}

bool peer_receive_heartbeat(struct peer *peer, const Pb__Heartbeat *heartbeat)
{
	if (!heartbeat->clock_us || heartbeat->echo_us > peer->told.clock_us)
		return false;
	peer->reigns_ended += heartbeat->reigns_ended - peer->said.reigns_ended;
	peer->said = *heartbeat;
	peer->said.base = (ProtobufCMessage)MESSAGE(heartbeat);
	peer->heard_us = runtime_now_us(peer->runtime);
	return true;
}

/* What is left of a heartbeat without the numbers that change all the time. */
static GBytes *gist(Pb__Heartbeat heartbeat)
{
	heartbeat.base = (ProtobufCMessage)MESSAGE(heartbeat);
	heartbeat.clock_us = heartbeat.index = 0;
	heartbeat.echo_us = heartbeat.echo_us != 0;

	uint8_t *bytes = g_malloc(pb__heartbeat__get_packed_size(&heartbeat));

	return g_bytes_new_take(bytes, pb__heartbeat__pack(&heartbeat, bytes));
}

void peer_tell(struct peer *peer, Pb__Heartbeat heartbeat, bool is_due)
{
	if (!peer->is_greeted)
		return;
	heartbeat.clock_us = MAX(runtime_now_us(peer->runtime), peer->told.clock_us + 1);
	heartbeat.echo_us = peer->said.clock_us;

	g_autoptr(GBytes) news = gist(heartbeat), known = gist(peer->told);

	if (!is_due && g_bytes_equal(news, known))
		return;
	peer->told = heartbeat;
	if (heartbeat.consents)
		peer->last_consent_us = heartbeat.clock_us;
	FRAME_SEND(&peer->link, HEARTBEAT, heartbeat, &heartbeat);
}

bool peer_is_heard(const struct peer *peer)
{
	return peer->is_greeted && peer->said.clock_us && !peer->said.is_gone &&
	       runtime_now_us(peer->runtime) < peer->heard_us + dead_time_us(peer->config);
}

bool peer_is_fresh(const struct peer *peer, uint64_t within_us)
{
	return peer_is_heard(peer) && peer->said.echo_us &&
	       runtime_now_us(peer->runtime) < peer->said.echo_us + within_us;
}
