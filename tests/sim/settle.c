/* What must be true once nothing is going wrong any more. */
#include "replication/codec.h"
#include "tests/records.h"
#include "tests/sim/audit.h"
#include "tests/sim/drains.h"
#include "tests/sim/sim.h"
#include "tests/sim/tenants.h"

static void add_hash(void *context, const struct change *change)
{
	*(uint64_t *)context += codec_hash(change, codec_field_count(change->kind));
}

static uint64_t hash_records(const struct head *head, enum record_kind kind)
{
	uint64_t hash = 0;

	list_records(twin_state(head_twin(head)), kind, &(struct change_sink){ add_hash, &hash });
	return hash;
}

static bool is_connected(const struct head *head)
{
	return head_is_running(head) && link_is_up(head->port);
}

static bool share_an_island(const struct sim *sim)
{
	return is_connected(&sim->heads[0]) && is_connected(&sim->heads[1]) &&
	       port_is_with(sim->heads[0].port, sim->heads[1].port);
}

static char *check_roles(struct sim *sim)
{
	struct head *a = &sim->heads[0], *b = &sim->heads[1];

	if (share_an_island(sim)) {
		enum sm_state first = head_status(a).self.role, second = head_status(b).self.role;

		if (MIN(first, second) != SM_STANDBY && sim->ethernet.condition == ETHERNET_UP)
			return g_strdup_printf("A is %s and B is %s", sm_state_name(first),
					       sm_state_name(second));
		if ((first == SM_MASTER) == (second == SM_MASTER))
			return g_strdup_printf("both twins are %s", sm_state_name(first));
		return NULL;
	}
	for (struct head *head = a; head <= b; head++)
		if (is_connected(head) != head_is_master(head))
			return g_strdup_printf("%s is %s with its port %s", head->name,
					       sm_state_name(head_status(head).self.role),
					       is_connected(head) ? "up" : "down");
	return NULL;
}

static char *check_pair(struct sim *sim)
{
	if (sim->options.is_unpaired || !share_an_island(sim) ||
	    sim->ethernet.condition != ETHERNET_UP)
		return NULL;
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		const char *not_ready = head_not_ready(head);

		if (not_ready && !sim->may_stay_unready)
			return g_strdup_printf("%s says that %s", head->name, not_ready);
		if (head->handover.pending)
			return g_strdup_printf("%s has not ended its handover", head->name);
	}
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		if (hash_records(&sim->heads[0], kind) != hash_records(&sim->heads[1], kind))
			return g_strdup_printf("the replicas differ in facts of kind %s",
					       codec_kind_name(kind));
	return NULL;
}

static char *check_hosts_are_content(struct sim *sim, struct head *master)
{
	if (!head_status(master).hosts_moved)
		return g_strdup_printf("%s is still moving the hosts", master->name);
	if (twin_state(head_twin(master))->subnet.needs_rebalance)
		return g_strdup_printf("%s has yet to balance the routes", master->name);
	EACH_ITEM(struct host, host, sim->hosts->all)
		EACH_ITEM(struct registration, registration, host->registrations)
			if (port_is_with(host->port, master->port) &&
			    registration->state != (registration->wanted ? HELD : ABSENT))
				return g_strdup_printf("%s is still asking about its %s %u",
						       host->port->device->name,
						       registration_kind_name(registration->kind),
						       registration->id);
	return NULL;
}

/* A few at a time, as a thousand hosts would not all ask in the same instant. */
static char *verify_registrations(struct sim *sim, struct head *master)
{
	struct hosts *hosts = sim->hosts;

	EACH_ITEM(struct host, host, hosts->all) {
		EACH_ITEM(struct registration, registration, host->registrations)
			if (port_is_with(host->port, master->port))
				registration_verify(registration);
		while (hosts->verification.pending > 256)
			world_step(&sim->world);
	}
	while (hosts->verification.pending)
		world_step(&sim->world);
	return g_steal_pointer(&hosts->verification.mismatch);
}

static char *check_island(struct sim *sim, struct head *master)
{
	char *flaw = audit_ports(master->port, twin_config(head_twin(master)));

	flaw = flaw ? flaw : check_hosts_are_content(sim, master);
	flaw = flaw ? flaw : tenants_audit(sim, master);
	flaw = flaw ? flaw : drains_audit(sim, master);
	flaw = flaw ? flaw : audit_multicast(master->port);
	flaw = flaw ? flaw : audit_routes(master->port);
	return flaw ? flaw : audit_credit_loops(master->port, true);
}

static char *check_masters(struct sim *sim, char *(*check)(struct sim *sim, struct head *master))
{
	char *flaw = NULL;

	for (struct head *head = sim->heads; !flaw && head < sim->heads + 2; head++)
		if (head_is_master(head))
			flaw = check(sim, head);
	return flaw;
}

static bool is_training(const struct fabric *fabric)
{
	EACH_ITEM(struct device, device, fabric->devices)
		for (unsigned number = 1; number <= device->port_count; number++)
			if (device->ports[number].training.place)
				return true;
	return false;
}

/* The cheap checks come first. */
static char *check_all(struct sim *sim)
{
	char *flaw = is_training(sim->fabric) ? g_strdup("a link is training") : check_roles(sim);

	flaw = flaw ? flaw : check_masters(sim, check_island);
	flaw = flaw ? flaw : check_pair(sim);
	return flaw ? flaw : check_masters(sim, verify_registrations);
}

char *sim_try_settle(struct sim *sim)
{
	uint64_t began_us = sim->world.now_us;

	sim_churn(sim, false);
	tenants_churn(sim, false);
	for (;;) {
		uint64_t waited_us = sim->world.now_us - began_us;

		sim_run(sim, MS(50) + waited_us / 4);

		char *flaw = check_all(sim);

		TRACE(&sim->world, TRACE_EVENTS, "== %s%s", flaw ? "unsettled: " : "settled",
		      flaw ? flaw : "");
		if (!flaw || waited_us >= sim->settle_timeout_us)
			return flaw;
		g_free(flaw);
	}
}

void sim_settle(struct sim *sim)
{
	g_autofree char *flaw = sim_try_settle(sim);

	if (sim->fabric->first_violation)
		world_fail(&sim->world, "%s", sim->fabric->first_violation);
	if (flaw)
		world_fail(&sim->world, "it does not settle: %s", flaw);
	if (sim_masters(sim) == 1)
		tenants_check_nothing_lost(sim, &sim->heads[head_is_master(&sim->heads[1])],
					   "has settled as master");
}

void sim_settle_keeping_lids(struct sim *sim)
{
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}
