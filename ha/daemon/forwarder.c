#include "ha/daemon/forwarder.h"

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/peer.h"
#include "sm/base/timer.h"

#define POLL_US (20 * US_PER_MS)
#define NOT_MASTER "this twin is not master"

struct forwarder {
	struct daemon *daemon;
	GHashTable *clients; /* by id */
	guint last_id;
	struct timer poll;
};

void forwarder_lose_stream(struct forwarder *forwarder)
{
	g_autoptr(GList) clients = g_hash_table_get_values(forwarder->clients);

	g_hash_table_remove_all(forwarder->clients);
	for (const GList *at = clients; at; at = at->next)
		control_refuse(at->data, "the master was lost before it answered, so the command "
					 "may or may not have been carried out");
}

static void poll_master(void *context)
{
	struct forwarder *forwarder = context;

	if (!daemon_status(forwarder->daemon).peer_is_heard)
		forwarder_lose_stream(forwarder);
	if (g_hash_table_size(forwarder->clients))
		timer_start(&forwarder->poll, POLL_US);
}

struct forwarder *forwarder_new(struct daemon *daemon)
{
	struct forwarder *forwarder = g_new(struct forwarder, 1);

	*forwarder = (struct forwarder){ daemon, g_hash_table_new(NULL, NULL),
					 .last_id = g_random_int() };
	timer_init(&forwarder->poll, daemon->runtime, poll_master, forwarder);
	return forwarder;
}

void forwarder_free(struct forwarder *forwarder)
{
	forwarder_lose_stream(forwarder);
	timer_stop(&forwarder->poll);
	g_hash_table_unref(forwarder->clients);
	g_free(forwarder);
}

void forwarder_send(struct forwarder *forwarder, struct control_client *client,
		    const json_t *request)
{
	struct twin_status status = daemon_status(forwarder->daemon);

	if (!status.peer_is_heard || status.peer.role != SM_MASTER) {
		control_refuse(client, NOT_MASTER ", and hears no twin that is");
	} else if (status.feature_level < FEATURES_POLICY) {
		control_refuse(client, NOT_MASTER
			       ", and the master's release is too old to take a command from it; "
			       "give the command on the master, or upgrade that");
	} else if (json_dumpb(request, NULL, 0, JSON_COMPACT) > FORWARD_MAX_BYTES) {
		control_refuse(client,
			       NOT_MASTER
			       ", and passes on at most %u MiB; give the command on the master",
			       FORWARD_MAX_BYTES >> 20);
	} else {
		g_hash_table_insert(forwarder->clients, GUINT_TO_POINTER(++forwarder->last_id),
				    client);
		timer_start_within(&forwarder->poll, POLL_US);
		peer_rpc_send(forwarder->daemon, "command",
			      json_pack("{s:I, s:O}", "id", (json_int_t)forwarder->last_id,
					"request", request));
	}
}

void forwarder_on_answer(struct daemon *daemon, const json_t *message)
{
	json_t *result = json_object_get(message, "result");
	void *client;

	if (!g_hash_table_steal_extended(daemon->forwarder->clients,
					 GUINT_TO_POINTER(member_number(message, "id")), NULL,
					 &client))
		return;
	if (result)
		control_reply(client, json_incref(result));
	else
		control_refuse(client, "%s",
			       member_text_or(message, "error", "the master gave no reason"));
}

/* On the master */

struct remote_client {
	struct control_client client;
	struct daemon *daemon;
	json_int_t id;
};

static void send_answer(struct control_client *client, bool is_refusal, GString *value)
{
	if (value->len > FORWARD_MAX_BYTES) {
		g_string_free(value, TRUE);
		control_refuse(client,
			       "the answer is too long to pass on; give the command on the master");
		return;
	}

	g_autofree struct remote_client *remote = (struct remote_client *)client;
	g_autofree char *message =
		g_strdup_printf("{\"id\":%" JSON_INTEGER_FORMAT ",\"%s\":%s}", remote->id,
				is_refusal ? "error" : "result", value->str);

	g_string_free(value, TRUE);
	peer_rpc_send_text(remote->daemon, "command_answer", message);
}

void forwarder_on_request(struct daemon *daemon, const json_t *message)
{
	const json_t *request = json_object_get(message, "request");
	struct remote_client *remote = g_new(struct remote_client, 1);

	*remote = (struct remote_client){ { send_answer }, daemon, member_number(message, "id") };
	if (twin_sm(daemon->twin))
		commands_run(daemon, &remote->client, member_text_or(request, "command", ""),
			     request);
	else
		control_refuse(&remote->client,
			       "the other twin has just ceased to be master; try again");
}
