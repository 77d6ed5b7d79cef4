#include "sm/plan/lids.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/registry.h"
#include "sm/model/reregistration.h"

LOG_EVENT(lid_changed, LEVEL_WARNING, 30);
LOG_EVENT(guid2lid_skipped, LEVEL_WARNING, 10);
LOG_EVENT(lids_imported, LEVEL_INFO, 2);
ALARM(out_of_lids, ALARM_FABRIC, "Lower lmc, or replace the switch with the smallest table.");
ALARM(master_lid_unroutable, ALARM_FABRIC,
      "Hosts cannot reach the SA. Lower master_sm_lid on both heads, and restart them.");
ALARM(small_forwarding_table, ALARM_FABRIC,
      "Packets to higher LIDs cannot cross it. Replace it, or start with reassign_lids.");

static bool has_lid_in_service(const struct state *state, unsigned from_lid)
{
	for (unsigned lid = from_lid; lid <= state->endports_by_lid->len; lid++)
		if (state_lid_holder(state, lid) && state_lid_holder(state, lid)->record.in_service)
			return true;
	return false;
}

/* A holder that is present gets another LID when the round comes to it. */
static void forget_absent_holders_of_sm_lid(const struct config *config, struct state *state)
{
	for (unsigned i = 0; config->master_sm_lid && i < 1U << config->lmc; i++) {
		const struct endport *holder = state_lid_holder(state, config->master_sm_lid + i);

		if (holder && !holder->port)
			registry_forget_port(state, holder);
	}
}

void lids_begin(struct lid_round *round)
{
	const struct node *smallest = NULL;

	forget_absent_holders_of_sm_lid(round->config, round->state);
	round->limit = LID_UNICAST_MAX + 1;
	EACH_SWITCH(node, round->state)
		if (node_last_lid(node) + 1 < round->limit) {
			round->limit = node_last_lid(node) + 1;
			smallest = node;
		}
	if (smallest && has_lid_in_service(round->state, round->limit))
		alarm_raise(round->runtime, &small_forwarding_table,
			    "%s forwards no LID above %u, and higher ones are in use",
			    node_name(round->config, smallest).text, round->limit - 1);
	else
		alarm_clear(round->runtime, &small_forwarding_table);
	if (round->config->master_sm_lid >= round->limit)
		alarm_raise(round->runtime, &master_lid_unroutable,
			    "master_sm_lid is %u, but some switch forwards no LID above %u",
			    round->config->master_sm_lid, round->limit - 1);
	else
		alarm_clear(round->runtime, &master_lid_unroutable);
}

bool lids_sm_lid_is_taken(const struct config *config, const struct state *state)
{
	for (unsigned i = 0; config->master_sm_lid && i < 1U << config->lmc; i++) {
		const struct endport *holder = state_lid_holder(state, config->master_sm_lid + i);

		if (holder && holder->port)
			return true;
	}
	return false;
}

uint16_t lids_top(const struct state *state)
{
	const struct endport *master = state_endport(state, state->subnet.master_guid);
	unsigned top = state->endports_by_lid->len;

	while (top && !state_lid_holder(state, top))
		top--;
	return master ? MAX(top, state_lid_of(state, master) + (1U << master->record.lmc) - 1)
		      : top;
}

static unsigned lmc_of(const struct lid_round *round, const struct port *port)
{
	return port->number ? round->config->lmc : 0;
}

static bool is_allowed(const struct config *config, unsigned lid, unsigned lmc)
{
	bool is_masters =
		config->master_sm_lid && lid >> config->lmc == config->master_sm_lid >> config->lmc;

	return lid && lid % (1U << lmc) == 0 && !is_masters;
}

static bool is_usable(const struct lid_round *round, unsigned lid, unsigned lmc)
{
	return is_allowed(round->config, lid, lmc) && lid + (1U << lmc) <= round->limit;
}

/* A switch with a small table that is plugged in takes no LID from a port in service. */
static bool has_reservation(const struct lid_round *round, const struct port *port)
{
	const struct endport *endport = port->endport;

	if (!endport || endport->record.lmc != lmc_of(round, port))
		return false;
	return endport->record.in_service
		       ? is_allowed(round->config, endport->record.lid, endport->record.lmc)
		       : is_usable(round, endport->record.lid, endport->record.lmc);
}

static bool is_live(const struct port *port)
{
	return port->info.state == PORT_ACTIVE || !port->number;
}

/* Whether the port holds the LID that a binding guid2lid file gives it. */
static bool is_bound(const struct config *config, const struct endport *endport)
{
	const struct lid_range *range =
		guid2lid_is_binding(config) ? guid2lid_find(config, endport->record.guid) : NULL;

	return range && range->first == endport->record.lid;
}

/* Once we are master, only a fence changes the LID of our own port. */
static bool is_settled(const struct lid_round *round, uint64_t guid)
{
	return guid == round->own_guid && round->state->subnet.sm_lid;
}

/* Whether a reservation is in use, so that taking it would make two ports answer to one LID. */
static bool is_in_use(const struct lid_round *round, const struct endport *holder)
{
	const struct port *port = holder->port;

	return port && (port->guid == round->own_guid ||
			(is_live(port) && port->info.lid == holder->record.lid));
}

enum claim {
	CLAIM_FREE,   /* only LIDs that nobody has reserved */
	CLAIM_ABSENT, /* those of absent ports too */
	CLAIM_UNUSED, /* any that is not in use, but an absent port's only if we find it taken */
};

static bool answers_to(const struct port *port, unsigned lid)
{
	return is_live(port) && lid - port->info.lid < 1U << port->info.lmc;
}

static void vacate(struct lid_round *round, const struct port *port)
{
	for (unsigned lid = port->info.lid; lid_is_unicast(lid) && answers_to(port, lid); lid++)
		round->vacated[lid / 8] |= 1U << lid % 8;
}

/* A port that an earlier round gave another LID may take no Set. Most rounds never ask. */
static bool is_vacated(struct lid_round *round, unsigned lid)
{
	if (!round->has_listed_vacated)
		EACH_ENDPORT(endport, round->state)
			if (endport->port && endport->port->info.lid != endport->record.lid)
				vacate(round, endport->port);
	round->has_listed_vacated = true;
	return round->vacated[lid / 8] & 1U << lid % 8;
}

/* An absent port may be out of reach only, and still send from its LID. */
static bool may_displace(const struct port *port, const struct endport *holder, unsigned lid,
			 enum claim claim)
{
	if (claim == CLAIM_UNUSED)
		return holder->port || answers_to(port, lid);
	return claim == CLAIM_ABSENT && !holder->port;
}

static bool may_take(struct lid_round *round, const struct port *port, unsigned lid,
		     enum claim claim)
{
	if (!is_usable(round, lid, lmc_of(round, port)))
		return false;
	for (unsigned i = 0; i < 1U << lmc_of(round, port); i++) {
		const struct endport *holder = state_lid_holder(round->state, lid + i);

		if (claim != CLAIM_ABSENT && !answers_to(port, lid + i) &&
		    is_vacated(round, lid + i))
			return false;
		if (holder && holder != port->endport &&
		    (!may_displace(port, holder, lid + i, claim) || is_in_use(round, holder) ||
		     is_bound(round->config, holder)))
			return false;
	}
	return true;
}

static void evict(struct lid_round *round, const struct endport *holder)
{
	struct endport_record record = holder->record;

	if (!holder->port) {
		registry_forget_port(round->state, holder);
		return;
	}

	struct port_id id = port_id_of(holder->port);

	record.lid = 0;
	state_put_endport(round->state, &record);
	g_array_append_val(round->displaced, id);
}

static void reserve(struct lid_round *round, uint64_t guid, unsigned lid, unsigned lmc)
{
	const struct endport *endport = state_endport(round->state, guid);
	struct endport_record record = endport ? endport->record : reregistration_new_endport(guid);

	for (unsigned i = 0; i < 1U << lmc; i++) {
		const struct endport *holder = state_lid_holder(round->state, lid + i);

		if (holder && holder != endport)
			evict(round, holder);
	}
	record.lid = lid;
	record.lmc = lmc;
	round->changed |= state_put_endport(round->state, &record);
}

static void take(struct lid_round *round, const struct port *port, unsigned lid)
{
	reserve(round, port->guid, lid, lmc_of(round, port));
}

/* One that takes no Set would cost the holder this in every sweep, so that waits for its Set. */
static void reregister_holder(struct lid_round *round, const struct port *port)
{
	const struct endport *holder = reregistration_mistaken_for(round->state, port);

	if (!holder || !agent_takes_sets(port->agent))
		return;

	struct port_id id = port_id_of(holder->port);

	reregistration_require(round->state, holder);
	g_array_append_val(round->displaced, id);
}

void lids_keep(struct lid_round *round, const struct port *port)
{
	if (has_reservation(round, port) &&
	    (!is_live(port) || port->endport->record.lid == port->info.lid ||
	     is_settled(round, port->guid) || is_bound(round->config, port->endport)))
		return;
	if (may_take(round, port, port->info.lid, is_live(port) ? CLAIM_UNUSED : CLAIM_FREE)) {
		take(round, port, port->info.lid);
	} else {
		vacate(round, port);
		reregister_holder(round, port);
	}
}

/* A node that gives no NodeInfo may be using any LID that the switch next to it forwards. */
static unsigned highest_lid_of_unidentified(const struct state *state)
{
	unsigned highest = 0;

	EACH_SWITCH(node, state)
		EACH_PORT(port, node)
			if (!port->far && port->info.state == PORT_ACTIVE)
				highest = MAX(highest, node->record.switch_info.lft_top);
	return highest;
}

static unsigned search(struct lid_round *round, const struct port *port, unsigned nth)
{
	enum id_parity parity = nth ? IDS_DENSE : round->parity;
	enum claim claim = nth + 1 < LID_SEARCHES ? CLAIM_FREE : CLAIM_ABSENT;
	unsigned lmc = lmc_of(round, port);
	unsigned *range = &round->cursors[nth][lmc > 0];

	if (!nth && !*range)
		*range = (highest_lid_of_unidentified(round->state) >> lmc) + 1;
	for (; *range << lmc < round->limit; ++*range)
		if (id_has_parity(*range, parity) && may_take(round, port, *range << lmc, claim))
			return *range << lmc;
	return 0;
}

void lids_give(struct lid_round *round, const struct port *port)
{
	unsigned lid = 0;

	if (has_reservation(round, port))
		return;
	for (unsigned nth = 0; !lid && nth < LID_SEARCHES; nth++)
		lid = search(round, port, nth);
	if (!lid) {
		alarm_raise(round->runtime, &out_of_lids,
			    "every LID below %u is in use, and some ports have none", round->limit);
		return;
	}
	if (port->info.lid && is_live(port))
		log_emit(round->runtime, &lid_changed, "%s cannot keep LID %u, and gets %u",
			 port_name(round->config, port).text, port->info.lid, lid);
	take(round, port, lid);
}

/* A round may cover only a few ports, and those that went without may have been unplugged. */
void lids_end(const struct lid_round *round)
{
	if (!alarm_text(round->runtime, &out_of_lids))
		return;
	EACH_NODE(node, round->state)
		for (unsigned number = 0; number <= node->record.info.port_count; number++) {
			const struct port *port = &node->ports[number];

			if (port->guid && (port->far || !number) && !has_reservation(round, port))
				return;
		}
	alarm_clear(round->runtime, &out_of_lids);
}

static bool would_move_us(const struct lid_round *round, const struct lid_range *range,
			  unsigned lmc)
{
	for (unsigned i = 0; i < 1U << lmc; i++) {
		const struct endport *holder = state_lid_holder(round->state, range->first + i);

		if (holder && is_settled(round, holder->record.guid))
			return true;
	}
	return is_settled(round, range->port_guid);
}

/* Returns why the entry cannot be followed, or NULL. */
static const char *honor_entry(struct lid_round *round, const struct lid_range *range)
{
	const struct port *port = state_port_by_guid(round->state, range->port_guid);
	const struct endport *endport = state_endport(round->state, range->port_guid);
	unsigned lmc = range->first == range->last ? 0 : round->config->lmc;

	if (port || endport)
		lmc = port ? lmc_of(round, port) : MIN(endport->record.lmc, round->config->lmc);
	if (endport && endport->record.lid == range->first && endport->record.lmc == lmc)
		return NULL;
	if (!lid_range_fits(range, lmc) || !is_usable(round, range->first, lmc))
		return "lmc, master_sm_lid or a switch's table rules it out";
	if (would_move_us(round, range, lmc))
		return "the master's own LID changes only at a handover or a restart";
	if (port && is_live(port) && port->info.lid && port->info.lid != range->first)
		log_emit(round->runtime, &lid_changed, "%s had LID %u, and gets %u from guid2lid",
			 port_name(round->config, port).text, port->info.lid, range->first);
	reserve(round, range->port_guid, range->first, lmc);
	return NULL;
}

void lids_honor_file(struct lid_round *round)
{
	const GArray *ranges = round->config->imported_lids;

	for (unsigned i = 0; ranges && guid2lid_is_binding(round->config) && i < ranges->len; i++) {
		const struct lid_range *range = &g_array_index(ranges, struct lid_range, i);
		const char *obstacle = honor_entry(round, range);

		if (obstacle)
			log_emit(round->runtime, &guid2lid_skipped,
				 "port " GUID_FORMAT " does not get LID %u: %s", range->port_guid,
				 range->first, obstacle);
	}
}

void lids_import(struct runtime *runtime, const struct config *config, struct state *state)
{
	const GArray *ranges = config->imported_lids;
	struct lid_round round = { runtime, config, state, .limit = LID_UNICAST_MAX + 1 };
	unsigned kept = 0;

	if (!ranges)
		return;
	for (unsigned i = 0; i < ranges->len; i++) {
		const struct lid_range *range = &g_array_index(ranges, struct lid_range, i);
		unsigned lmc = range->first == range->last ? 0 : config->lmc;

		if (range->last - range->first + 1 == 1 << lmc &&
		    is_usable(&round, range->first, lmc))
			kept += state_put_endport(state, &(struct endport_record){ range->port_guid,
										   range->first,
										   .lmc = lmc });
	}
	log_emit(runtime, &lids_imported, "keeping the LIDs of %u of the %u ports in guid2lid",
		 kept, ranges->len);
}
