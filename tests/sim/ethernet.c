#include "tests/sim/ethernet.h"

#include "proto/peer.pb-c.h"
#include "tests/sim/head.h"

#include <string.h>

#define BYTES_PER_US 100

static struct ethernet_end *other_end(struct ethernet_end *end)
{
	return &end->ethernet->ends[end == end->ethernet->ends];
}

static void await_next(struct ethernet_end *end)
{
	const struct segment *next = g_queue_peek_head(&end->incoming);
	uint64_t now_us = end->ethernet->world->now_us;

	if (next && end->ethernet->condition != ETHERNET_SILENT)
		event_start(&end->arrival, MAX(next->due_us, now_us) - now_us);
	else
		event_stop(&end->arrival);
}

static void post(struct ethernet_end *to, const struct segment *header, const uint8_t *bytes)
{
	struct ethernet *ethernet = to->ethernet;
	struct segment *segment = g_malloc(sizeof *segment + header->size);
	const struct segment *last = g_queue_peek_tail(&to->incoming);
	uint64_t due_us =
		ethernet->world->now_us +
		random_between(ethernet->world, ethernet->latency_us / 2, ethernet->latency_us);

	*segment = *header;
	segment->due_us = MAX(due_us, last ? last->due_us : 0) + header->size / BYTES_PER_US;
	if (bytes)
		memcpy(segment->bytes, bytes, header->size);
	g_queue_push_tail(&to->incoming, segment);
	if (!last)
		await_next(to);
}

static void post_close(struct ethernet_end *to, uint64_t stream)
{
	post(to, &(struct segment){ SEGMENT_CLOSED, .stream = stream }, NULL);
}

static void arrive(void *context)
{
	struct ethernet_end *end = context;
	struct segment *segment = g_queue_pop_head(&end->incoming);

	await_next(end);
	if (segment->stream == end->socket) {
		head_take_segment(end->head, segment);
		return;
	}
	/* A machine that has rebooted resets a stream that it does not know. */
	if (segment->kind == SEGMENT_FRAME && end->head->port->device->is_on)
		post_close(other_end(end), segment->stream);
	g_free(segment);
}

static void dial(void *context)
{
	struct ethernet *ethernet = context;
	struct ethernet_end *ends = ethernet->ends;

	if ((ends[0].socket && ends[1].socket) || !ends[0].head->process || !ends[1].head->process)
		return;
	if (ethernet->condition != ETHERNET_UP || !head_is_running(ends[0].head) ||
	    !head_is_running(ends[1].head)) {
		event_start(&ethernet->dial, random_between(ethernet->world, MS(50), MS(200)));
		return;
	}
	ethernet->last_stream++;
	TRACE(ethernet->world, TRACE_EVENTS, "ethernet: stream %" PRIu64, ethernet->last_stream);
	for (unsigned i = 0; i < 2; i++) {
		ends[i].socket = ethernet->last_stream;
		post(&ends[i], &(struct segment){ SEGMENT_OPENED, .stream = ends[i].socket }, NULL);
	}
}

void ethernet_dial(struct ethernet *ethernet)
{
	if (ethernet->ends[0].head->config->ha_peer)
		event_start(&ethernet->dial, random_between(ethernet->world, MS(1), MS(30)));
}

void ethernet_init(struct ethernet *ethernet, struct world *world, struct head *a, struct head *b)
{
	*ethernet = (struct ethernet){ .world = world, .latency_us = 200 };
	event_init(&ethernet->dial, world, dial, ethernet);
	for (unsigned i = 0; i < 2; i++) {
		struct ethernet_end *end = &ethernet->ends[i];

		end->ethernet = ethernet;
		end->head = i ? b : a;
		end->head->link = end;
		event_init(&end->arrival, world, arrive, end);
	}
}

void ethernet_free(struct ethernet *ethernet)
{
	for (unsigned i = 0; i < 2; i++)
		g_queue_clear_full(&ethernet->ends[i].incoming, g_free);
}

void ethernet_set(struct ethernet *ethernet, enum ethernet_condition condition)
{
	static const char *const names[] = { "up", "silent", "reset" };

	if (ethernet->condition == condition)
		return;
	TRACE(ethernet->world, TRACE_EVENTS, "== the Ethernet is %s", names[condition]);
	ethernet->condition = condition;
	ethernet->observer.changed(ethernet->observer.context);
	for (struct ethernet_end *end = ethernet->ends; end < ethernet->ends + 2; end++) {
		if (condition == ETHERNET_RESET) {
			g_queue_clear_full(&end->incoming, g_free);
			post_close(end, end->socket);
		}
		await_next(end);
	}
}

/* Returns the new size. */
static size_t omit_switch_guid(uint8_t *bytes, size_t size)
{
	Pb__Frame *frame = pb__frame__unpack(NULL, size, bytes);

	if (frame->body_case == PB__FRAME__BODY_HEARTBEAT) {
		frame->heartbeat->switch_guid = 0;
		size = pb__frame__pack(frame, bytes);
	}
	pb__frame__free_unpacked(frame, NULL);
	return size;
}

void ethernet_send(struct ethernet_end *end, const uint8_t *frame, size_t size)
{
	struct ethernet *ethernet = end->ethernet;

	if (size > PEER_FRAME_MAX)
		world_fail(ethernet->world, "%s sent a frame of %zu bytes", end->head->name, size);
	if (!end->stream || ethernet->condition == ETHERNET_RESET)
		return;
	TRACE(ethernet->world, TRACE_PACKETS, "    %s sends a frame of %zu bytes", end->head->name,
	      size);
	ethernet->bytes_sent += size;

	g_autofree uint8_t *edited = ethernet->omits_switch_guid ? g_memdup2(frame, size) : NULL;

	if (edited) {
		size = omit_switch_guid(edited, size);
		frame = edited;
	}
	post(other_end(end), &(struct segment){ SEGMENT_FRAME, end->stream, .size = size }, frame);
}

void ethernet_close(struct ethernet_end *end)
{
	if (end->socket && end->head->port->device->is_on)
		post_close(other_end(end), end->socket);
	end->socket = end->stream = 0;
	ethernet_dial(end->ethernet);
}

void ethernet_lose_tail(struct ethernet_end *end)
{
	struct ethernet_end *peer = other_end(end);
	uint64_t count = random_below(end->ethernet->world, peer->incoming.length + 1);

	for (; count && ((struct segment *)peer->incoming.tail->data)->kind == SEGMENT_FRAME;
	     count--)
		g_free(g_queue_pop_tail(&peer->incoming));
	await_next(peer);
}

bool ethernet_accept(struct ethernet_end *end, const struct segment *segment)
{
	bool is_open = end->stream;

	if (!end->socket || segment->stream != end->socket)
		return false;
	if (segment->kind == SEGMENT_FRAME)
		return true;
	if (segment->kind == SEGMENT_OPENED) {
		end->stream = segment->stream;
		return true;
	}
	end->socket = end->stream = 0;
	ethernet_dial(end->ethernet);
	return is_open;
}
