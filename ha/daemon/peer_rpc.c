#include "ha/daemon/peer_rpc.h"

#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/forwarder.h"
#include "ha/daemon/history/history_exchange.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/peer_status.h"
#include "ha/daemon/reloader.h"
#include "sm/base/counter.h"

COUNTER(peer_letters_skipped, "Messages from the other daemon that were not understood.");

/* The topics, and the members "topic" and "letter", are part of the peer protocol. */
static const struct {
	const char *topic;
	peer_rpc_handler *read;
} topics[] = {
	{ "bulletin", peer_status_receive },
	{ "drill_order", drill_rpc_on_request },
	{ "drill_news", drill_rpc_on_progress },
	{ "drill_summons", drill_rpc_on_page_request },
	{ "drill_testimony", drill_rpc_on_page },
	{ "reload_order", reloader_on_request },
	{ "reload_outcome", reloader_on_result },
	{ "command", forwarder_on_request },
	{ "command_answer", forwarder_on_answer },
	{ "history_lines", history_on_lines },
	{ "history_page_request", history_on_page_request },
	{ "history_page", history_on_page },
};

void peer_rpc_send_text(struct daemon *daemon, const char *topic, const char *message)
{
	g_autofree char *text =
		g_strconcat("{\"topic\":\"", topic, "\",\"letter\":", message, "}", NULL);

	if (daemon->twin)
		twin_tell_peer(daemon->twin, (const uint8_t *)text, strlen(text));
}

void peer_rpc_send(struct daemon *daemon, const char *topic, json_t *message)
{
	g_autoptr(GString) text = json_to_text(message);

	peer_rpc_send_text(daemon, topic, text->str);
}

void peer_rpc_receive(void *context, const uint8_t *bytes, size_t size)
{
	struct daemon *daemon = context;
	json_auto_t *envelope = json_loadb((const char *)bytes, size, 0, NULL);
	const json_t *message = json_object_get(envelope, "letter");

	for (size_t i = 0; json_is_object(message) && i < G_N_ELEMENTS(topics); i++)
		if (!g_strcmp0(topics[i].topic, member_text(envelope, "topic"))) {
			topics[i].read(daemon, message);
			return;
		}
	counter_add(daemon->runtime, &peer_letters_skipped, 1);
}
