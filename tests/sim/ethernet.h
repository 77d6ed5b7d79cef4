/* The link between the twins: TCP's guarantees, and a daemon at each end that keeps dialling. */
#pragma once

#include "tests/sim/world.h"

enum ethernet_condition {
	ETHERNET_UP,
	ETHERNET_SILENT, /* what is sent arrives when it is up again */
	ETHERNET_RESET,	 /* both ends hear that the stream has closed */
};

struct segment {
	enum {
		SEGMENT_OPENED,
		SEGMENT_FRAME,
		SEGMENT_CLOSED,
	} kind;
	uint64_t stream, due_us;
	size_t size;
	uint8_t bytes[];
};

struct ethernet_end {
	struct ethernet *ethernet;
	struct head *head;
	uint64_t socket; /* the stream that its kernel holds open, or zero */
	uint64_t stream; /* the one that its twin has been told of, or zero */
	GQueue incoming;
	struct event arrival;
};

struct ethernet {
	struct world *world;
	enum ethernet_condition condition;
	uint64_t latency_us, last_stream, bytes_sent;
	bool omits_switch_guid; /* from heartbeats, as an earlier release does */
	struct ethernet_end ends[2];
	struct event dial;
	struct {
		void *context;
		void (*changed)(void *context);
	} observer;
};

void ethernet_init(struct ethernet *ethernet, struct world *world, struct head *a, struct head *b);
void ethernet_free(struct ethernet *ethernet);
void ethernet_set(struct ethernet *ethernet, enum ethernet_condition condition);

void ethernet_dial(struct ethernet *ethernet);
void ethernet_send(struct ethernet_end *end, const uint8_t *frame, size_t size);
/* Closes the end's stream. The peer hears of it, unless the machine has lost its power. */
void ethernet_close(struct ethernet_end *end);
/* Loses some of the frames that the end sent last, as when they had not left its buffers. */
void ethernet_lose_tail(struct ethernet_end *end);
/* Whether a segment that has arrived is still news to the twin. */
bool ethernet_accept(struct ethernet_end *end, const struct segment *segment);
