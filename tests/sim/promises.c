/* The promises that hold at every moment, whatever a scenario does. */
#include "tests/sim/audit.h"
#include "tests/sim/reloads.h"
#include "tests/sim/sim.h"
#include "tests/sim/tenants.h"

/* How long two masters that have come into touch may take to find each other. */
#define MEETING_US SECONDS(1)
/* They find each other by SMPs, each of which may then cost a timeout. */
#define LOSSY_MEETING_US SECONDS(3)
/* And a slow switch between them answers those of both, one after another. */
#define SMPS_TO_MEET 100
/* How long a deposed master may trust its last reading of its own port. */
#define ON_ITS_WAY_US MS(100)
#define AUDIT_US SECONDS(1)
#define ALARM_US SECONDS(5)
#define PERIODIC_CHECK_US MS(100)

static struct term *term_of(struct sim *sim, const struct head *head)
{
	return &sim->terms[head - sim->heads];
}

/* Neither twin has known the port, and whichever finds it will tell it to reregister. */
static bool is_still_to_be_found(struct sim *sim, struct head *head, const struct host *host)
{
	struct head *other = sim_other(sim, head);

	/* A term that a reload began has its state from this twin, and not from the other. */
	if (head_is_master(head) && term_of(sim, head)->takeover.cause == TAKEOVER_RELOAD)
		return true;
	if (!other->process)
		return g_tree_nnodes(head_state(head)->endports) >= term_of(sim, other)->endports;
	return !state_endport(head_state(other), host->port->guid);
}

/* Until its next probe, a master reads nothing behind a switch that it has found mute. */
static bool is_behind_mute_switch(struct head *master, const struct host *host)
{
	const struct port *port = state_port_by_guid(head_state(master), host->port->guid);

	return port && far_switch(port) && far_switch(port)->ports->agent == AGENT_MUTE;
}

/* What a twin granted unseen and took to its grave, the master learns of only from the fabric. */
static bool is_still_to_be_audited(struct sim *sim, struct head *standby, const struct host *host,
				   const struct registration *registration)
{
	struct head *master = sim_other(sim, standby);

	return !head_is_master(standby) && head_is_master(master) &&
	       !registration_is_in_state(registration, twin_state(head_twin(master))) &&
	       (sim->in_touch_since_us == NEVER ||
		sim->world.now_us < sim->in_touch_since_us + AUDIT_US ||
		is_behind_mute_switch(master, host));
}

/*
 * A term that a reload began takes over from no rival. That one tells of the hosts that it served
 * when it yields, even of those that it has since lost.
 */
static bool is_with_rival(struct sim *sim, struct head *head, const struct host *host,
			  const struct registration *registration)
{
	struct head *other = sim_other(sim, head);

	if (!head_is_master(head) || term_of(sim, head)->takeover.cause != TAKEOVER_RELOAD ||
	    !other->process || !term_of(sim, other)->has_sm)
		return false;
	if (!head_is_running(other))
		return true; /* a stalled one cannot be asked */

	const struct endport *endport = state_endport(head_state(other), host->port->guid);

	return registration_is_in_state(registration, head_state(other)) ||
	       (endport && !endport->record.in_service);
}

/* A host may have been promised something by another master, but then it is owed the news. */
static void check_nothing_lost(struct sim *sim, struct head *head, const char *claim)
{
	const struct state *state = twin_state(head_twin(head));

	tenants_check_nothing_lost(sim, head, claim);
	reloads_check_granted(sim, head);
	EACH_ITEM(struct host, host, sim->hosts->all) {
		const struct endport *endport = state_endport(state, host->port->guid);

		if (!port_is_with(host->port, head->port) ||
		    (endport ? endport->record.needs_reregister
			     : is_still_to_be_found(sim, head, host)))
			continue;
		EACH_ITEM(struct registration, registration, host->registrations)
			if (registration->state == HELD &&
			    !registration_is_in_state(registration, state) &&
			    !is_still_to_be_audited(sim, head, host, registration) &&
			    !is_with_rival(sim, head, host, registration))
				world_fail(&sim->world,
					   "%s %s, but lacks %s's "
					   "acknowledged %s %u",
					   head->name, claim, host->port->device->name,
					   registration_kind_name(registration->kind),
					   registration->id);
	}
}

static void note_term(struct sim *sim, struct head *head)
{
	struct term *term = term_of(sim, head);
	struct takeover takeover = head_status(head).last_takeover;

	if (takeover.at_us == term->takeover.at_us)
		return;
	term->takeover = takeover;
	term->began_us = sim->world.now_us;
	term->first_set_us = NEVER;
	sim->takeovers[takeover.cause][!takeover.reregisters_all]++;
	sim->watch.loud_takeovers += takeover.reregisters_all;
	if (takeover.reregisters_all)
		tenants_release_promises(sim);
	reloads_note_term(sim, head);
	/* A step that a stall has interrupted made its claim before the stall. */
	if (!takeover.reregisters_all && head->running_since_us < sim->world.now_us)
		check_nothing_lost(sim, head, "calls its takeover quiet");
}

static bool mads_arrive(const struct fabric *fabric)
{
	return !fabric->impairment.loss && !fabric->impairment.lateness && !fabric->loses;
}

static bool is_still_unread(const struct device *device, uint64_t elapsed_us)
{
	return device->sickness.is_mute || elapsed_us < SMPS_TO_MEET * device->sickness.delay_us;
}

/* No twin has brought such a link up, and with no Ethernet each stays master of its own part. */
static bool split_lasts_at_sick_switch(const struct sim *sim, uint64_t elapsed_us)
{
	EACH_ITEM(const struct sim_port, isl, sim->fabric->isls)
		if (link_is_up(isl) && isl->info.state == PORT_INIT &&
		    (is_still_unread(isl->device, elapsed_us) ||
		     is_still_unread(isl->far->device, elapsed_us)))
			return sim->ethernet.condition != ETHERNET_UP;
	return false;
}

/*
 * Once the newer master has begun to write, the older must have stopped. It is excused only while
 * the twins cannot reach each other, or have only just become able to.
 */
static void check_one_writer(struct sim *sim, struct head *writer)
{
	struct head *other = sim_other(sim, writer);
	const struct term *own = term_of(sim, writer), *rival = term_of(sim, other);
	uint64_t now_us = sim->world.now_us;
	uint64_t lossy_us = mads_arrive(sim->fabric) ? sim->last_lossy_us : now_us;
	uint64_t touch_us = MAX(sim->in_touch_since_us, other->running_since_us);

	if (!rival->has_sm || rival->first_set_us == NEVER || !head_is_master(other) ||
	    (own->began_us > rival->began_us && head_is_master(writer)))
		return;
	if (sim->in_touch_since_us != NEVER && now_us > rival->first_set_us + ON_ITS_WAY_US &&
	    now_us > MIN(MAX(touch_us, lossy_us) + MEETING_US, touch_us + LOSSY_MEETING_US) &&
	    !split_lasts_at_sick_switch(sim, now_us - touch_us))
		world_fail(&sim->world, "%s writes to the fabric that %s has taken over",
			   writer->name, other->name);
}

static void after_step(void *context, struct head *head, unsigned sets)
{
	struct sim *sim = context;
	struct term *term = term_of(sim, head);
	bool has_sm = twin_sm(head_twin(head));

	if (has_sm && (!term->has_sm || sets || term->number != head_state(head)->subnet.term))
		note_term(sim, head);
	term->number = head_state(head)->subnet.term;
	term->has_sm = has_sm;
	term->endports = g_tree_nnodes(head_state(head)->endports);
	if (!sets)
		return;
	term->first_set_us = MIN(term->first_set_us, sim->world.now_us);
	check_one_writer(sim, head);
}

static void note_since(uint64_t *since_us, bool holds, uint64_t now_us)
{
	*since_us = holds ? MIN(*since_us, now_us) : NEVER;
}

static void review_networks(struct sim *sim)
{
	const struct fabric *fabric = sim->fabric;
	bool has_link = sim->ethernet.condition == ETHERNET_UP && !sim->options.is_unpaired;
	bool share_fabric = link_is_up(sim->heads[0].port) &&
			    port_is_with(sim->heads[1].port, sim->heads[0].port) &&
			    (!sim->ethernet.omits_switch_guid || !fabric->loses);

	note_since(&sim->in_touch_since_us, share_fabric && (has_link || mads_arrive(fabric)),
		   sim->world.now_us);
	if (!mads_arrive(fabric))
		sim->last_lossy_us = sim->world.now_us;
	note_since(&sim->link_lost_us, sim->ethernet.condition != ETHERNET_UP, sim->world.now_us);
}

/* A standby that says it is ready has all that was acknowledged. One with no lease says so. */
static void check_truth(struct sim *sim, struct head *head)
{
	if (!head_is_running(head) || sim->options.is_unpaired)
		return;

	struct twin_status status = head_status(head);
	uint64_t lease_us = 2 * MS(MAX(twin_config(head_twin(head))->ha_dead_after_ms,
				       sim_other(sim, head)->config->ha_dead_after_ms));

	if (!head_not_ready(head) && status.self.role == SM_STANDBY)
		check_nothing_lost(sim, head, "says that it is ready");
	if (sim->link_lost_us == NEVER ||
	    sim->world.now_us < MAX(sim->link_lost_us, head->running_since_us) + lease_us + MS(100))
		return;
	if (!head_not_ready(head))
		world_fail(&sim->world, "%s claims a ready standby with the link long gone",
			   head->name);
	if (sim->world.now_us > MAX(sim->link_lost_us, head->running_since_us) + ALARM_US &&
	    !head_alarm(head, "no_standby") && !head_alarm(head, "stale_standby"))
		world_fail(&sim->world,
			   "%s has no alarm about the standby, with the link long gone",
			   head->name);
}

static void periodic_check(void *context)
{
	struct sim *sim = context;

	event_start(&sim->periodic_check, PERIODIC_CHECK_US);
	review_networks(sim);
	reloads_check_keys(sim);
	check_truth(sim, &sim->heads[0]);
	check_truth(sim, &sim->heads[1]);
	if (sim->fabric->first_violation)
		world_fail(&sim->world, "%s", sim->fabric->first_violation);
}

/* Finding islands costs a walk of the fabric, so a cold one's links are not reviewed one by one. */
void promises_networks_changed(void *context)
{
	struct sim *sim = context;

	if (sim->in_touch_since_us != NEVER || sim->link_lost_us != NEVER)
		event_start(&sim->periodic_check, 0);
}

void promises_init(struct sim *sim)
{
	sim->in_touch_since_us = sim->link_lost_us = NEVER;
	sim->fabric->observer.context = sim->ethernet.observer.context = sim;
	sim->fabric->observer.links_changed = sim->ethernet.observer.changed =
		promises_networks_changed;
	for (unsigned i = 0; i < 2; i++) {
		sim->heads[i].observer.context = sim;
		sim->heads[i].observer.stepped = after_step;
	}
	event_init(&sim->periodic_check, &sim->world, periodic_check, sim);
	event_start(&sim->periodic_check, PERIODIC_CHECK_US);
}
