#include "sm/sa/client.h"

#include "sm/base/log.h"
#include "sm/model/names.h"

#define BURST_US (BUDGET_BURST_MB * US_PER_S / BUDGET_MB_PER_S)

LOG_EVENT(sa_flood, LEVEL_WARNING, 1);

struct client *client_of(struct sa *sa, const struct endport *port)
{
	struct client *client = g_hash_table_lookup(sa->clients, &port->record.guid);

	if (!client) {
		client = g_new0(struct client, 1);
		client->port_guid = port->record.guid;
		g_hash_table_insert(sa->clients, &client->port_guid, client);
	}
	return client;
}

bool client_may_ask(const struct request *request)
{
	const struct sa *sa = request->sa;

	if (!request->client ||
	    request->client->budget_full_us <= runtime_now_us(sa->runtime) + BURST_US)
		return true;
	log_emit(sa->runtime, &sa_flood,
		 "%s asks for more tables or changes than its share, and some go unanswered",
		 guid_name(sa->config, sa->state, request->requester->record.guid).text);
	return false;
}

void client_charge(const struct request *request, size_t bytes)
{
	struct client *client = request->client;
	uint64_t now_us = runtime_now_us(request->sa->runtime);

	client->budget_full_us =
		MAX(client->budget_full_us, now_us) + bytes * US_PER_S / (BUDGET_MB_PER_S << 20);
}
