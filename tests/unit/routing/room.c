#include "tests/unit/routing/room.h"

#include "tests/unit/cmocka_all.h"

#include <string.h>

#define SMP_TIME_US 10

const struct node *room_node(const struct room *room, uint32_t at)
{
	return state_node(subnet_state(room->subnet), room->fabric->switches[at].guid);
}

uint8_t room_route_at(const struct room *room, uint32_t at, unsigned lid)
{
	return lid <= room->switches[at].info.lft_top ? room->fabric->switches[at].lft[lid]
						      : LFT_NO_ROUTE;
}

static void put_port(struct room *room, uint64_t node_guid, uint8_t number, uint64_t guid)
{
	struct port_info info = { .state = PORT_ACTIVE, .capabilities = CAP_MFT_TOP };

	state_put_port(subnet_state(room->subnet),
		       &(struct port_record){ node_guid, number, guid, .info = info });
}

void room_set_agent(struct room *room, uint32_t at, enum agent_state agent)
{
	const struct port *port = room_node(room, at)->ports;

	state_put_port(
		subnet_state(room->subnet),
		&(struct port_record){ port->guid, 0, port->guid, port->info, .agent = agent });
	room->switches[at].is_mute = !node_takes_sets(port->node);
}

static void add_switch(struct room *room, uint32_t at)
{
	const struct route_switch *sw = &room->fabric->switches[at];
	struct node_record record = { sw->guid, .info = { .type = NODE_SWITCH,
							  .port_count = sw->port_count } };

	room->switches[at].info = record.switch_info =
		(struct switch_info){ .mft_cap = ROOM_MLIDS, .mft_top = MLID_FIRST - 1 };
	memset(room->switches[at].mft, 0xff, sizeof room->switches[at].mft);
	g_strlcpy((char *)record.description, sw->name, sizeof record.description);
	state_put_node(subnet_state(room->subnet), &record);
}

static void add_target(struct room *room, const struct route_target *target)
{
	struct state *state = subnet_state(room->subnet);
	uint64_t guid = target->guid, home = room->fabric->switches[target->home].guid;

	if (target->port) {
		state_put_node(state, &(struct node_record){
					      .guid = guid,
					      .info = { .type = NODE_CA, .port_count = 1 } });
		state_put_link(state, &(struct link_record){ guid, 1, home, target->port });
	}
	put_port(room, guid, target->port != 0, guid);
	state_put_endport(state, &(struct endport_record){ guid, target->lid, .lmc = target->lmc });
}

static void show_cables(struct room *room)
{
	const struct route_switch *switches = room->fabric->switches;

	for (uint32_t at = 0; at < room->fabric->switch_count; at++)
		EACH_PORT(port, room_node(room, at)) {
			const struct route_link *link = &switches[at].links[port->number];
			struct link_record record = { switches[at].guid, port->number, 0,
						      link->far_port };

			put_port(room, record.node_guid, record.number, 0);
			if (link->avoidance)
				state_put_quarantine(subnet_state(room->subnet),
						     &(struct quarantine_record){
							     record.node_guid, record.number,
							     .in_force = true });
			if (link->far != NO_SWITCH) {
				record.far_guid = switches[link->far].guid;
				state_put_link(subnet_state(room->subnet), &record);
			} else if (far_switch(port)) {
				state_remove_link(subnet_state(room->subnet), &record);
			}
		}
	dr_routes_forget(subnet_routes(room->subnet));
}

static void write_mft(struct room_switch *sw, struct smp *smp)
{
	unsigned first = mft_modifier_block(smp->header.modifier) * MFT_BLOCK_SIZE;
	unsigned position = mft_modifier_position(smp->header.modifier);
	struct mft_block block;

	assert_true(first < ROOM_MLIDS && position < ROOM_POSITIONS);
	wire_decode(&mft_block_layout, smp->data, &block);
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		if (sw->ignores_writes)
			block.masks[i] = sw->mft[first + i][position];
		else
			sw->mft[first + i][position] = block.masks[i];
	wire_encode(&mft_block_layout, &block, smp->data);
}

static void write_switch_info(struct room_switch *sw, struct smp *smp)
{
	struct switch_info wanted;

	wire_decode(&switch_info_layout, smp->data, &wanted);
	if (sw->refuses_top && wanted.mft_top) {
		smp->header.status = STATUS_INVALID_FIELD;
		sw->refusals++;
	} else {
		sw->info = wanted;
	}
}

/* Those that probe an agent too. Its P_Key table is empty. */
static void serve_get(const struct room *room, uint32_t at, struct smp *smp)
{
	const struct room_switch *sw = &room->switches[at];
	uint32_t modifier = smp->header.modifier;
	struct mft_block block;

	if (smp->header.attribute == SMP_SWITCH_INFO) {
		wire_encode(&switch_info_layout, &sw->info, smp->data);
	} else if (smp->header.attribute == SMP_LFT) {
		memcpy(smp->data,
		       room->fabric->switches[at].lft + (size_t)modifier * LFT_BLOCK_SIZE,
		       LFT_BLOCK_SIZE);
	} else if (smp->header.attribute == SMP_MFT) {
		for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
			block.masks[i] = sw->mft[mft_modifier_block(modifier) * MFT_BLOCK_SIZE + i]
						[mft_modifier_position(modifier)];
		wire_encode(&mft_block_layout, &block, smp->data);
	} else {
		assert_true(smp->header.attribute == SMP_NODE_INFO ||
			    smp->header.attribute == SMP_PKEY_TABLE);
	}
}

static void serve(struct room *room, uint32_t at, struct smp *smp)
{
	struct room_switch *sw = &room->switches[at];
	size_t lid = (size_t)smp->header.modifier * LFT_BLOCK_SIZE;

	if (smp->header.method == METHOD_GET) {
		serve_get(room, at, smp);
		return;
	}
	if (smp->header.attribute == SMP_PKEY_TABLE)
		return;
	if (smp->header.attribute == SMP_SWITCH_INFO) {
		write_switch_info(sw, smp);
	} else if (smp->header.attribute == SMP_LFT) {
		assert_true(lid < room->fabric->lid_count);
		memcpy(room->fabric->switches[at].lft + lid, smp->data, LFT_BLOCK_SIZE);
		room->lft_writes++;
	} else {
		write_mft(sw, smp);
		room->mft_writes++;
	}
	room->last_written = at;
	if (room->watch)
		room->watch(room);
}

static void deliver_any(struct room *room)
{
	GPtrArray *sent = room->fake->sent;
	g_autofree struct mad_packet *packet =
		g_ptr_array_steal_index_fast(sent, g_rand_int_range(room->dice, 0, sent->len));
	struct smp smp;
	uint32_t at = 0;

	wire_decode(&smp_layout, packet->bytes, &smp);
	for (unsigned hop = 1; hop <= smp.header.hop_count && at != NO_SWITCH; hop++)
		at = room->fabric->switches[at].links[smp.initial_path[hop]].far;
	if (at == NO_SWITCH || room->switches[at].is_mute)
		return;
	serve(room, at, &smp);
	if (!room->switches[at].is_silent)
		smp_window_receive(subnet_window(room->subnet), &smp, false);
}

static void step(struct room *room)
{
	fake_platform_run(room->fake, room->fake->sent->len ? SMP_TIME_US : 10 * SMP_TIME_US);
	if (room->fake->sent->len)
		deliver_any(room);
}

void room_run(struct room *room, uint64_t duration_us)
{
	for (uint64_t end_us = room->fake->now_us + duration_us; room->fake->now_us < end_us;)
		step(room);
}

void room_route(struct room *room, bool rebalance)
{
	show_cables(room);
	room->is_routing = true;
	lft_writer_stop(room->writer);
	router_start(room->router, rebalance ? ROUTE_REBALANCE : ROUTE_REPAIR);
	while (room->is_routing)
		step(room);
}

static void on_uneven(void *context)
{
	lft_writer_stop(((struct room *)context)->writer);
	router_start(((struct room *)context)->router, ROUTE_EVEN_OUT);
}

static void on_solved(void *context, const struct route_plan *plan)
{
	lft_writer_start(((struct room *)context)->writer, plan);
}

static void on_failed(void *context, G_GNUC_UNUSED uint64_t switch_guid)
{
	((struct room *)context)->doubts++;
}

static void on_routed(void *context, bool complete)
{
	struct room *room = context;

	room->is_routing = false;
	room->routed_completely = complete;
	if (!room->multicast)
		return;
	multicast_routes_changed(room->multicast, router_summary(room->router));
	multicast_replan_all(room->multicast, false);
}

struct room *room_new(struct route_plan *fabric, GRand *dice)
{
	struct room *room = g_new(struct room, 1);

	*room = (struct room){ .fabric = fabric,
			       .switches = g_new0(struct room_switch, fabric->switch_count),
			       .dice = dice,
			       .fake = fake_platform_new(),
			       .config = config_new() };
	room->subnet = subnet_new(&(struct subnet_setup){ .runtime = room->fake->runtime,
							  .config = room->config,
							  .state = state_new(),
							  .own_guid = fabric->switches[0].guid });
	for (uint32_t at = 0; at < fabric->switch_count; at++)
		add_switch(room, at);
	for (size_t i = 0; i < fabric->target_count; i++)
		add_target(room, &fabric->targets[i]);
	room->router =
		router_new(room->subnet, &(struct router_events){ room, on_solved, on_uneven });
	room->writer = lft_writer_new(
		room->subnet, &(struct lft_writer_events){ room, on_failed, .done = on_routed });
	room_route(room, true);
	return room;
}

void room_free(struct room *room)
{
	g_clear_pointer(&room->multicast, multicast_free);
	lft_writer_free(room->writer);
	router_free(room->router);
	state_free(subnet_state(room->subnet));
	subnet_free(room->subnet);
	config_free(room->config);
	fake_platform_free(room->fake);
	route_plan_free(room->fabric);
	g_free(room->switches);
	g_free(room);
}
