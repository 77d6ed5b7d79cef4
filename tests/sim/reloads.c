#include "tests/sim/reloads.h"

#include "sm/model/config_chunks.h"

#define DEFAULT_RULE "Default=0x7fff, ipoib : ALL=full;\n"

enum {
	/* Each edit has one of these, for the hosts whose index has that remainder. */
	FIRST_TENANT = 0x60,
	TENANTS = 3,
	FIRST_UNASKED = 0x68, /* one for each head, so that the twins never agree on it */
};

static void write_partitions(struct sim *sim, struct head *head, const char *text)
{
	EXPECT(sim, !config_set_file(head->config, "partition_config_file", text));
	/* A head with an empty disk may find any of the versions on the fabric. */
	head_configure(head, "force_first_start", "TRUE");
}

static char *rules_of(struct sim *sim, unsigned tenant)
{
	GString *text = g_string_new(DEFAULT_RULE);

	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		if (port->device->index % TENANTS == tenant)
			g_string_append_printf(text, "tenant=0x%x : 0x%" PRIx64 "=full;\n",
					       FIRST_TENANT + tenant, port->guid);
	/* Long enough, now and then, to be loaded on a worker and put in several steps. */
	for (unsigned lines = random_chance(&sim->world, 10) ? 8000 : 0; lines; lines--)
		g_string_append(text,
				"# ---------------------------------------------------------\n");
	return g_string_free(text, FALSE);
}

/* NULL if there is none to ask. */
static struct head *begin_edit(struct sim *sim)
{
	struct head *master = &sim->heads[head_is_master(&sim->heads[1])];
	g_autofree char *rules = rules_of(sim, random_below(&sim->world, TENANTS));

	if (!head_is_master(master))
		return NULL;
	sim->has_edited_files = true;
	write_partitions(sim, master, rules);
	if (random_chance(&sim->world, 50))
		write_partitions(sim, sim_other(sim, master), rules);
	return master;
}

void reloads_change_partitions(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct head *master = begin_edit(sim);

	TRACE(&sim->world, TRACE_EVENTS, "== the partitions are edited and reloaded");
	if (master)
		head_change_config(master, CONFIG_FROM_FILES, false);
}

void reloads_change_addressing(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	static const char *const edits[][3] = {
		{ "ha_dead_after_ms", "150", "300" },
		{ "master_sm_lid", "0", G_STRINGIFY(SIM_MASTER_SM_LID) },
		{ "master_sm_lid", "180", G_STRINGIFY(SIM_MASTER_SM_LID) },
		{ "lmc", "0", "1" },
		{ "subnet_prefix", "0xfe80000000000000", "0xfe80000000000007" },
	};
	const char *const *edit = edits[random_below(&sim->world, G_N_ELEMENTS(edits))];
	const char *value = edit[1 + random_below(&sim->world, 2)];
	struct head *master = begin_edit(sim);

	if (!master)
		return;
	TRACE(&sim->world, TRACE_EVENTS, "== %s %s is reloaded", edit[0], value);
	head_configure(master, edit[0], value);
	head_configure(sim_other(sim, master), edit[0], value);
	head_change_config(master, CONFIG_FROM_FILES, true);
}

void reloads_roll_back(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct head *master = &sim->heads[head_is_master(&sim->heads[1])];

	TRACE(&sim->world, TRACE_EVENTS, "== the configuration is rolled back");
	if (head_is_master(master))
		head_change_config(master, CONFIG_FROM_BEFORE, true);
}

void reloads_mislead(struct sim *sim, struct head *head)
{
	g_autofree char *rules = g_strdup_printf(DEFAULT_RULE "unasked=0x%x : ALL=full;\n",
						 FIRST_UNASKED + (int)(head - sim->heads));

	/* A request that waits for a stalled head would take whatever its files then say. */
	if (head->config_change.pending)
		return;
	TRACE(&sim->world, TRACE_EVENTS, "== %s reads a wrong partitions file", head->name);
	sim->has_edited_files = true;
	write_partitions(sim, head, rules);
}

void reloads_end(struct sim *sim)
{
	if (!sim->has_edited_files)
		return;

	g_autofree char *rules = rules_of(sim, random_below(&sim->world, TENANTS));

	write_partitions(sim, &sim->heads[0], rules);
	write_partitions(sim, &sim->heads[1], rules);
}

/* A head with an empty disk has nothing but its files to go by, and makes them version 1. */
static void note_first_versions(struct sim *sim)
{
	for (unsigned i = 0; i < 2; i++)
		if (head_is_master(&sim->heads[i]) &&
		    head_status(&sim->heads[i]).config_version == 1)
			sim->has_begun_misled |= !!partitions_find(
				twin_config(head_twin(&sim->heads[i]))->partitions,
				FIRST_UNASKED + i);
}

void reloads_note_term(struct sim *sim, const struct head *master)
{
	/* A term's number recurs after a lost disk, and after a split that the earlier term won. */
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		if (head->config_change.granted_term >= twin_state(head_twin(master))->subnet.term)
			head->config_change.granted_version = 0;
	note_first_versions(sim);
}

void reloads_check_keys(struct sim *sim)
{
	if (!sim->has_edited_files)
		return;
	note_first_versions(sim);
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++) {
			unsigned key = port->pkeys[slot] & PKEY_BASE_MASK;

			if ((key - FIRST_TENANT < TENANTS &&
			     key - FIRST_TENANT != port->device->index % TENANTS) ||
			    (key - FIRST_UNASKED < 2 && !sim->has_begun_misled))
				world_fail(&sim->world,
					   "%s holds P_Key 0x%x, which no version gave it",
					   port->device->name, key);
		}
}

void reloads_check_granted(struct sim *sim, const struct head *head)
{
	/* Two masters count their terms alike, but one that a reload began follows its own. */
	bool follows_itself =
		head_is_master(head) && head_status(head).last_takeover.cause == TAKEOVER_RELOAD;
	const struct head *other = follows_itself ? head : sim_other(sim, head);
	const struct config_record *version =
		state_config_version(twin_state(head_twin(head)), UINT32_MAX);

	/* Another term's grants are gone with it, if this twin has not followed that term. */
	if (other->config_change.granted_term ==
		    twin_state(head_twin(head))->subnet.term - head_is_master(head) &&
	    version && version->version < other->config_change.granted_version)
		world_fail(&sim->world,
			   "%s lacks version %u of the configuration, which %s has granted",
			   head->name, other->config_change.granted_version, other->name);
}
