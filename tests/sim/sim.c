#include "tests/sim/sim.h"

#include "sm/base/counter.h"
#include "sm/sm.h"
#include "tests/sim/foreign.h"
#include "tests/sim/process.h"
#include "tests/sim/tenants.h"

void sim_configure(struct sim *sim, const char *option, const char *value)
{
	head_configure(&sim->heads[0], option, value);
	head_configure(&sim->heads[1], option, value);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		if (head_is_master(head))
			head_change_config(head, CONFIG_FROM_FILES, true);
}

static void configure(struct sim *sim)
{
	const struct sim_options *options = &sim->options;
	g_auto(GStrv) words = g_strsplit(options->settings ? options->settings : "", " ", 0);

	if (!options->is_unpaired) {
		sim_configure(sim, "ha_listen", "127.0.0.1:1");
		sim_configure(sim, "ha_peer", "127.0.0.1:2");
	}
	sim->heads[0].has_verbs = sim->heads[1].has_verbs = options->has_verbs;
	if (options->moves_lid)
		sim_configure(sim, "master_sm_lid", G_STRINGIFY(SIM_MASTER_SM_LID));
	sim_configure(sim, "reregister_grace_s", G_STRINGIFY(SIM_GRACE_S));
	for (char **word = words; word[0] && word[1]; word += 2)
		sim_configure(sim, word[0], word[1]);
}

/* A registration is left alone until no late copy of its last request can still be about. */
static void churn(void *context)
{
	struct sim *sim = context;
	struct world *world = &sim->world;
	struct host *host = random_item(world, sim->hosts->all);
	enum registration_kind kind =
		random_chance(world, 30) ? MEMBERSHIP : random_below(world, REGISTRATION_KINDS);
	unsigned id = random_below(world, 4);

	if (kind == MEMBERSHIP || kind == SENDERSHIP)
		id += CHURNED_GROUP;
	else if (kind == ALIAS_GUID)
		id = 1 + 3 * id;

	const struct registration *registration = host_registration(host, kind, id);

	if (!registration ||
	    (registration->state == (registration->wanted ? HELD : ABSENT) &&
	     world->now_us > registration->answered_us + 2 * REQUEST_LATENESS_MAX_US &&
	     host->port->info.state == PORT_ACTIVE))
		host_want(host, kind, id, !registration || !registration->wanted);
	event_start(&sim->churn, random_below(world, random_chance(world, 60) ? 300 : MS(60)));
}

void sim_churn(struct sim *sim, bool on)
{
	if (on)
		event_start(&sim->churn, 0);
	else
		event_stop(&sim->churn);
}

struct sim *sim_new(const struct sim_options *options, uint64_t seed, unsigned trace_level)
{
	struct sim *sim = g_new0(struct sim, 1);

	world_init(&sim->world, seed, trace_level);
	sim->options = *options;
	sim->settle_timeout_us = SECONDS(30);
	sim->fabric = fabric_new(&sim->world);
	topology_build(sim->fabric, &options->topology);
	sim->hosts = hosts_new(sim->fabric);

	GPtrArray *ports = sim->fabric->adapter_ports;

	head_init(&sim->heads[0], "A", ports->pdata[0]);
	head_init(&sim->heads[1], "B", ports->pdata[ports->len - 1]);
	ethernet_init(&sim->ethernet, &sim->world, &sim->heads[0], &sim->heads[1]);
	configure(sim);
	event_init(&sim->churn, &sim->world, churn, sim);
	promises_init(sim);
	watch_init(sim);
	sim->tenants = tenants_new(sim);
	return sim;
}

void sim_free(struct sim *sim)
{
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		if (head->process)
			process_end(head->process);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	world_end(&sim->world);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		head_free(head);
	ethernet_free(&sim->ethernet);
	g_ptr_array_unref(sim->watch.probers);
	tenants_free(sim->tenants);
	hosts_free(sim->hosts);
	fabric_free(sim->fabric);
	g_free(sim);
}

static void register_something(struct world *world, struct host *host)
{
	if (random_chance(world, 60))
		host_want(host, MEMBERSHIP, STEADY_GROUP, true);
	if (random_chance(world, 40))
		host_want(host, MEMBERSHIP, CHURNED_GROUP + random_below(world, 2), true);
	if (random_chance(world, 40))
		host_want(host, ALIAS_GUID, random_between(world, 2, 3), true);
	if (random_chance(world, 30))
		host_want(host, SERVICE, 100, true);
	if (random_chance(world, 20))
		host_want(host, SUBSCRIPTION, random_below(world, 4), true);
}

void sim_bring_up(struct sim *sim)
{
	EACH_ITEM(struct host, host, sim->hosts->all)
		register_something(&sim->world, host);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		sim_run(sim, random_below(&sim->world, MS(50)));
		head_start(head);
	}
	sim_settle(sim);
}

void sim_let_routes_even_out(struct sim *sim)
{
	if (head_log_count(sim_master(sim), "host_up") ||
	    head_log_count(sim_master(sim), "trees_moved"))
		sim_run(sim, SECONDS(3));
}

struct head *sim_master(struct sim *sim)
{
	bool first = head_is_master(&sim->heads[0]), second = head_is_master(&sim->heads[1]);

	if (first == second)
		world_fail(&sim->world, "%s",
			   first ? "both twins are master" : "no twin is master");
	return &sim->heads[second];
}

struct head *sim_other(struct sim *sim, const struct head *head)
{
	return &sim->heads[head == sim->heads];
}

struct head *sim_standby(struct sim *sim)
{
	return sim_other(sim, sim_master(sim));
}

struct host *sim_host(struct sim *sim, int index)
{
	int count = (int)sim->hosts->all->len - 2;

	EXPECT(sim, index < count && index >= -count);
	return sim->hosts->all->pdata[1 + (index < 0 ? count + index : index)];
}

struct device *sim_switch(struct sim *sim, unsigned index)
{
	EXPECT(sim, index < sim->fabric->switches->len);
	return sim->fabric->switches->pdata[index];
}

/* Each head's side grows in turn by one switch, so each stays connected. */
void sim_split(struct sim *sim)
{
	g_autofree uint8_t *sides = g_malloc0(sim->fabric->switches->len);

	for (unsigned side = 1; side <= 2; side++)
		sides[sim->heads[side - 1].port->far->device->index] = side;
	for (unsigned turn = 0; turn < 2 * sim->fabric->switches->len; turn++) {
		EACH_ITEM(struct sim_port, isl, sim->fabric->isls) {
			uint8_t *near = &sides[isl->device->index];
			uint8_t *far = &sides[isl->far->device->index];

			if (MIN(*near, *far) == 0 && MAX(*near, *far) == 1 + turn % 2) {
				*near = *far = 1 + turn % 2;
				break;
			}
		}
	}
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (sides[isl->device->index] != sides[isl->far->device->index])
			cable_set_plugged(isl, false);
}

void sim_set_impairment(struct sim *sim, struct impairment impairment)
{
	TRACE(&sim->world, TRACE_EVENTS, "== MADs: %u%% lost, %u%% late, %u%% repeated",
	      impairment.loss, impairment.lateness, impairment.repetition);
	sim->fabric->impairment = impairment;
	promises_networks_changed(sim);
}

void sim_mend_cables(struct sim *sim)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->isls)
		cable_set_plugged(port, true);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		cable_set_plugged(port, true);
}

void sim_cure(struct sim *sim)
{
	EACH_ITEM(struct device, device, sim->fabric->devices)
		if (device_is_sick(device))
			device_set_sickness(device, (struct sickness){ 0 });
}

void sim_heal_except(struct sim *sim, const struct head *left)
{
	sim->fabric->loses = NULL;
	sim_set_impairment(sim, (struct impairment){ 0 });
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	sim_cure(sim);
	EACH_ITEM(struct device, device, sim->fabric->devices)
		if (!left || device != left->port->device)
			device_set_power(device, true);
	sim_mend_cables(sim);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		if (head == left)
			continue;
		head->failpoint.sends_left = 0;
		head->disk.is_failing = false;
		head_resume(head);
		head_start(head);
	}
}

void sim_heal(struct sim *sim)
{
	sim_heal_except(sim, NULL);
}

struct subnet *masters_subnet(struct sim *sim)
{
	return sm_subnet(twin_sm(head_twin(sim_master(sim))));
}

uint64_t masters_count(struct sim *sim, const char *counter)
{
	return counter_value(head_runtime(sim_master(sim)), counter);
}

const struct state *masters_state(struct sim *sim)
{
	return twin_state(head_twin(sim_master(sim)));
}
