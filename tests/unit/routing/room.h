/*
 * A machine room: a fabric's switches, which serve table writes in any order, and the parts of the
 * SM that write to them. The SM runs on the first switch, and hears of each change at once.
 */
#pragma once

#include "sm/program/lft_writer.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/router.h"
#include "tests/unit/fake_platform.h"
#include "tests/unit/routing/fabrics.h"

enum {
	ROOM_MLIDS = 64 * MFT_BLOCK_SIZE,
	ROOM_POSITIONS = FABRIC_PORTS / MFT_PORTS_PER_POSITION + 1,
};

struct room_switch {
	struct switch_info info;
	uint16_t mft[ROOM_MLIDS][ROOM_POSITIONS];
	bool is_silent;	     /* it serves writes, but its answers are lost */
	bool ignores_writes; /* of its MFT */
	bool is_mute;	     /* it serves nothing */
	bool refuses_top;
	unsigned refusals;
};

struct room {
	struct route_plan *fabric; /* its cables and tables are the real ones */
	struct room_switch *switches;
	GRand *dice;
	/* Optional: a switch has just taken a write. */
	void (*watch)(struct room *room);
	uint32_t last_written;
	unsigned lft_writes, mft_writes, doubts;

	struct fake_platform *fake;
	struct config *config;
	struct subnet *subnet;
	struct router *router;
	struct lft_writer *writer;
	struct multicast *multicast;
	bool is_routing, routed_completely;
};

/* Takes the fabric, and routes it. */
struct room *room_new(struct route_plan *fabric, GRand *dice);
void room_free(struct room *room);

void room_run(struct room *room, uint64_t duration_us);
/* Tells the SM how the cables now lie, and runs until it has written the routes. */
void room_route(struct room *room, bool rebalance);

/* As if the fabric layer had judged it so. One that takes no Set serves nothing. */
void room_set_agent(struct room *room, uint32_t at, enum agent_state agent);

const struct node *room_node(const struct room *room, uint32_t at);
/* What the switch does with a LID. */
uint8_t room_route_at(const struct room *room, uint32_t at, unsigned lid);
