#include "ha/daemon/peer_mail.h"

#include "ha/daemon/bulletin.h"
#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/reloader.h"
#include "sm/base/counter.h"

COUNTER(peer_letters_skipped, "Messages from the other daemon that were not understood.");

static const struct {
	const char *topic;
	letter_reader *read;
} topics[] = {
	{ "bulletin", bulletin_read },
	{ "drill_order", drill_rpc_on_request },
	{ "drill_news", drill_rpc_on_progress },
	{ "drill_summons", drill_rpc_on_page_request },
	{ "drill_testimony", drill_rpc_on_page },
	{ "reload_order", reloader_read_order },
	{ "reload_outcome", reloader_read_outcome },
};

void peer_mail_send(struct daemon *daemon, const char *topic, json_t *letter)
{
	g_autoptr(GString) text =
		json_to_text(json_pack("{s:s, s:o}", "topic", topic, "letter", letter));

	twin_tell_peer(daemon->twin, (const uint8_t *)text->str, text->len);
}

void peer_mail_receive(void *context, const uint8_t *bytes, size_t size)
{
	struct daemon *daemon = context;
	json_auto_t *envelope = json_loadb((const char *)bytes, size, 0, NULL);
	const json_t *letter = json_object_get(envelope, "letter");

	for (size_t i = 0; json_is_object(letter) && i < G_N_ELEMENTS(topics); i++)
		if (!g_strcmp0(topics[i].topic, member_text(envelope, "topic"))) {
			topics[i].read(daemon, letter);
			return;
		}
	counter_add(daemon->runtime, &peer_letters_skipped, 1);
}
