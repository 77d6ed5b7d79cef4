#include "sm/fabric/mad_client.h"

/* Linux refuses a TID that is still pending, so a retry that keeps it waits for the kernel. */
#define KERNEL_LAG_MS 50
#define GSI_QPN 1

static void time_out(struct mad_client *client, struct mad_request *request)
{
	mad_client_remove(client, request);
	client->timed_out(client->context, request, request->timeouts++ < request->retries);
}

static struct mad_request *first_due(const struct mad_client *client)
{
	struct mad_request *first = NULL;

	for (const GList *link = client->outstanding.head; link; link = link->next) {
		struct mad_request *request = link->data;

		if (!first || request->deadline_us < first->deadline_us)
			first = request;
	}
	return first;
}

/* Linux does not report every loss and ibsim has no timers, so the deadlines are our own. */
static void expire(void *context)
{
	struct mad_client *client = context;
	uint64_t now_us = runtime_now_us(client->runtime);
	struct mad_request *request;

	while ((request = first_due(client)) && request->deadline_us <= now_us)
		time_out(client, request);
	if (request)
		timer_start(&client->deadline, request->deadline_us - now_us);
}

void mad_client_init(struct mad_client *client, struct runtime *runtime,
		     mad_timeout_handler *timed_out, void *context)
{
	*client = (struct mad_client){ runtime, timed_out, .context = context };
	timer_init(&client->deadline, runtime, expire, client);
}

void mad_client_clear(struct mad_client *client)
{
	timer_stop(&client->deadline);
	while (client->outstanding.length)
		g_free(g_queue_pop_head_link(&client->outstanding)->data);
}

static void assign_tid(struct mad_client *client, struct mad_request *request,
		       uint8_t bytes[MAD_SIZE])
{
	uint64_t tid = request->keeps_tid && request->timeouts ? request->header.tid
							       : runtime_next_tid(client->runtime);

	wire_decode(&mad_header_layout, bytes, &request->header);
	request->header.tid = tid;
	wire_encode(&mad_header_layout, &request->header, bytes);
}

/* The timer is left running when a request is answered: most are, and to move it costs more. */
static void track(struct mad_client *client, struct mad_request *request)
{
	uint64_t wait_us =
		(request->timeout_ms + (request->keeps_tid ? KERNEL_LAG_MS : 0)) * US_PER_MS;

	request->sent_us = runtime_now_us(client->runtime);
	request->deadline_us = request->sent_us + wait_us;
	request->link.data = request;
	g_queue_push_tail_link(&client->outstanding, &request->link);
	if (!timer_is_running(&client->deadline) || request->deadline_us < client->deadline.due_us)
		timer_start(&client->deadline, wait_us);
}

void mad_client_send(struct mad_client *client, struct mad_request *request,
		     const struct mad_address *address, uint8_t bytes[MAD_SIZE])
{
	assign_tid(client, request, bytes);
	runtime_send_mad(client->runtime,
			 &(struct mad_packet){ *address, bytes, MAD_SIZE,
					       .timeout_ms = request->timeout_ms });
	track(client, request);
}

void mad_client_skip(struct mad_client *client, struct mad_request *request,
		     uint8_t bytes[MAD_SIZE])
{
	assign_tid(client, request, bytes);
	track(client, request);
}

/*
 * Responses come roughly in order, so the search ends near the head. Linux overwrites the upper
 * half of the TID, and compares neither AttributeID nor AttributeModifier.
 */
struct mad_request *mad_client_match(const struct mad_client *client,
				     const struct mad_header *header)
{
	for (const GList *link = client->outstanding.head; link; link = link->next) {
		const struct mad_header *sent = &((struct mad_request *)link->data)->header;

		if (sent->tid == (uint32_t)header->tid && sent->mgmt_class == header->mgmt_class &&
		    sent->attribute == header->attribute && sent->modifier == header->modifier)
			return link->data;
	}
	return NULL;
}

void mad_client_remove(struct mad_client *client, struct mad_request *request)
{
	g_queue_unlink(&client->outstanding, &request->link);
}

/* Where attempts share a TID this may be an earlier one, so only our own deadline counts. */
void mad_client_returned(struct mad_client *client, struct mad_request *request)
{
	if (!request->keeps_tid)
		time_out(client, request);
}

struct mad_address gsi_address(const struct endport *own, uint16_t lid, uint8_t sl, uint16_t pkey)
{
	int pkey_index = own ? endport_pkey_index(own, pkey) : 0;

	return (struct mad_address){ lid, GSI_QPN, sl, .pkey_index = MAX(pkey_index, 0) };
}
