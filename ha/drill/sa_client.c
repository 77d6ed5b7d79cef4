#include "ha/drill/sa_client.h"

#include <string.h>

struct pending {
	uint32_t tid;
	uint64_t ticket;
	uint64_t deadline_us;
};

static void settle(struct sa_client *client, GList *link, int status)
{
	g_autofree struct pending *pending = link->data;

	g_queue_delete_link(&client->pending, link);
	client->answered(client->context, pending->ticket, status);
}

static void expire(void *context)
{
	struct sa_client *client = context;
	uint64_t now_us = runtime_now_us(client->scene->runtime);
	const struct pending *oldest;

	while ((oldest = g_queue_peek_head(&client->pending)) && oldest->deadline_us <= now_us)
		settle(client, client->pending.head, SA_UNANSWERED);
	if (oldest)
		timer_start(&client->deadline, oldest->deadline_us - now_us);
}

void sa_client_open(struct sa_client *client)
{
	timer_init(&client->deadline, client->scene->runtime, expire, client);
}

void sa_client_close(struct sa_client *client)
{
	timer_stop(&client->deadline);
	g_queue_clear_full(&client->pending, g_free);
}

static struct mad_address address_of_sa(const struct scene *scene, uint16_t sm_lid)
{
	const struct endport *self =
		state_endport(twin_state(scene->twin), scene->report.from_guid);
	int pkey_index = self ? endport_pkey_index(self, PKEY_DEFAULT) : 0;

	return (struct mad_address){ sm_lid, SA_QPN, scene->config->sm_sl,
				     .pkey_index = MAX(pkey_index, 0) };
}

void sa_client_ask(struct sa_client *client, uint16_t sm_lid, const struct sa_question *question,
		   uint64_t ticket)
{
	struct scene *scene = client->scene;
	uint64_t timeout_us = client->timeout_ms * US_PER_MS;
	const struct pending pending = { runtime_next_tid(scene->runtime), ticket,
					 runtime_now_us(scene->runtime) + timeout_us };
	const struct sa_header header = {
		.mad = { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION, METHOD_GET,
			 .tid = pending.tid, .attribute = question->attribute },
		.key = scene->config->sa_key,
		.components = question->components,
	};
	uint8_t bytes[MAD_SIZE];

	wire_encode(&sa_header_layout, &header, bytes);
	memcpy(bytes + SA_HEADER_SIZE, question->record, SA_DATA_SIZE);
	g_queue_push_tail(&client->pending, g_memdup2(&pending, sizeof pending));
	timer_start_within(&client->deadline, timeout_us);
	runtime_send_mad(scene->runtime,
			 &(struct mad_packet){ address_of_sa(scene, sm_lid), bytes, sizeof bytes,
					       .timeout_ms = client->timeout_ms });
}

bool sa_client_receive(struct sa_client *client, const struct mad_header *header, bool timed_out)
{
	for (GList *link = client->pending.head; link; link = link->next)
		if (((struct pending *)link->data)->tid == (uint32_t)header->tid) {
			settle(client, link, timed_out ? SA_UNANSWERED : header->status);
			return true;
		}
	return false;
}
