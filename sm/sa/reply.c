#include "sm/sa/reply.h"

#include "sm/base/counter.h"
#include "sm/sa/client.h"

#include <string.h>

enum {
	MAX_HELD = 65536,
	MAX_HELD_PER_PORT = 256,
	RMPP_RETRIES = 3,
};

COUNTER(sa_replies, "Replies sent by the SA.");
COUNTER(sa_replies_fenced, "SA replies dropped because this twin could not prove it is master.");
COUNTER(sa_retries_merged, "Repeated Sets and Deletes whose first reply was still held.");
COUNTER(sa_writes_shed, "Sets and Deletes dropped because too many replies were held.");

struct held_reply {
	GList place; /* among its client's */
	struct sa *sa;
	struct client *client;
	struct commit_wait wait;
	struct mad_address address;
	uint64_t tid;
	uint8_t bytes[MAD_SIZE];
};

size_t reply_stride(const struct wire_layout *layout)
{
	return DIV_ROUND_UP(layout->wire_size, SA_STRIDE_UNIT) * SA_STRIDE_UNIT;
}

static struct sa_header reply_header(const struct request *request, uint16_t status)
{
	struct sa_header header = { .mad = request->header.mad,
				    .components = request->header.components };

	if (header.mad.method == METHOD_SET)
		header.mad.method = METHOD_GET;
	header.mad.method |= METHOD_RESPONSE;
	header.mad.status = status;
	if (!status)
		header.stride = reply_stride(request->type->layout) / SA_STRIDE_UNIT;
	return header;
}

static void encode_echo(const struct request *request, uint16_t status, uint8_t bytes[MAD_SIZE])
{
	struct sa_header header = reply_header(request, status);

	wire_encode(&sa_header_layout, &header, bytes);
	memcpy(bytes + SA_HEADER_SIZE, request->data, SA_DATA_SIZE);
}

static void transmit(struct sa *sa, const struct mad_packet *packet)
{
	counter_add(sa->runtime, &sa_replies, 1);
	runtime_send_mad(sa->runtime, packet);
}

static void transmit_if_master(struct sa *sa, const struct mad_packet *packet)
{
	if (barrier_may_send(sa->barrier, SEND_REPLY))
		transmit(sa, packet);
	else
		counter_add(sa->runtime, &sa_replies_fenced, 1);
}

void reply_status(const struct request *request, uint16_t status)
{
	uint8_t bytes[MAD_SIZE];

	encode_echo(request, status, bytes);
	transmit_if_master(request->sa,
			   &(struct mad_packet){ request->address, bytes, .length = MAD_SIZE });
}

void reply_records(const struct request *request, GByteArray *message)
{
	struct sa_header header = reply_header(request, SA_OK);
	struct mad_packet packet = { request->address, .length = message->len - MAD_HEADROOM,
				     .has_headroom = true };

	if (request->header.mad.method == METHOD_GET) {
		g_byte_array_set_size(message, MAD_HEADROOM + MAD_SIZE);
		memset(message->data + MAD_HEADROOM + packet.length, 0, MAD_SIZE - packet.length);
		packet.length = MAD_SIZE;
	} else {
		/* Linux cuts it into segments. Receivers count the records from its length. */
		header.rmpp_version = RMPP_VERSION;
		header.rmpp_type = RMPP_TYPE_DATA;
		header.rmpp_flags = RMPP_ACTIVE;
		packet.retries = RMPP_RETRIES;
	}
	wire_encode(&sa_header_layout, &header, message->data + MAD_HEADROOM);
	packet.bytes = message->data + MAD_HEADROOM;
	transmit_if_master(request->sa, &packet);
}

static void forget(struct held_reply *reply)
{
	g_queue_unlink(&reply->client->held_replies, &reply->place);
	reply->sa->held_replies--;
	g_free(reply);
}

void reply_discard_held(struct sa *sa)
{
	GHashTableIter at;

	g_hash_table_iter_init(&at, sa->clients);
	for (void *item; g_hash_table_iter_next(&at, NULL, &item);) {
		struct client *client = item;

		for (struct held_reply *reply;
		     (reply = g_queue_peek_head(&client->held_replies));) {
			barrier_cancel(sa->barrier, &reply->wait);
			forget(reply);
		}
	}
}

static void release(void *context)
{
	struct held_reply *reply = context;

	transmit(reply->sa,
		 &(struct mad_packet){ reply->address, reply->bytes, .length = MAD_SIZE });
	forget(reply);
}

static bool is_held(const struct request *request)
{
	for (const GList *at = request->client->held_replies.head; at; at = at->next) {
		const struct held_reply *reply = at->data;

		if (reply->tid == request->header.mad.tid &&
		    reply->address.qpn == request->address.qpn)
			return true;
	}
	return false;
}

static void carry_out(const struct request *request, uint8_t bytes[MAD_SIZE])
{
	const struct record_type *type = request->type;
	union record record = request->asked;
	enum sa_status status = request->header.mad.method == METHOD_SET
					? type->set(request, &record)
					: type->delete (request, &record);

	encode_echo(request, status, bytes);
	if (status == SA_OK)
		wire_encode(type->layout, &record, bytes + SA_HEADER_SIZE);
}

void reply_after_change(const struct request *request)
{
	struct sa *sa = request->sa;
	struct client *client = request->client;

	if (is_held(request)) {
		counter_add(sa->runtime, &sa_retries_merged, 1);
		return;
	}
	/* Silence, since Linux retries after that and gives up after any status. */
	if (sa->held_replies == MAX_HELD || client->held_replies.length == MAX_HELD_PER_PORT) {
		counter_add(sa->runtime, &sa_writes_shed, 1);
		return;
	}

	struct held_reply *reply = g_new(struct held_reply, 1);

	*reply = (struct held_reply){ { .data = reply },
				      sa,
				      client,
				      .address = request->address,
				      .tid = request->header.mad.tid };
	client_charge(request, COST_OF_CHANGE);
	carry_out(request, reply->bytes);
	g_queue_push_tail_link(&client->held_replies, &reply->place);
	sa->held_replies++;
	barrier_wait(sa->barrier, &reply->wait, sa->state->serial, release, reply);
}
