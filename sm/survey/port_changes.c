#include "sm/survey/port_changes.h"

#include "sm/mad/rates.h"
#include "sm/model/m_keys.h"
#include "sm/model/names.h"
#include "sm/model/port_qos.h"
#include "sm/plan/pkey_slots.h"
#include "sm/survey/survey.h"

enum {
	PORTS_NAMED = 2,
	PKEY_BASES = PKEY_BASE_MASK + 1,
};

/* One port's keys, as a list and as enum membership by partition. */
struct memberships {
	GArray *keys;
	uint8_t of[PKEY_BASES];
};

struct port_changes {
	const struct config *config;
	const struct state *state;
	uint64_t own_guid, twin_guid;
	uint16_t spare_pkey;
	GTree *list;
	struct memberships live, wanted, otherwise; /* the last with SELF the other way round */
};

static const struct {
	const char *name, *option, *text;
} kinds[] = {
	[CHANGE_OF_PREFIX] = { "subnet_prefix", "subnet_prefix", "go from the subnet prefix" },
	[CHANGE_OF_LMC] = { "lmc", "lmc", "go from LMC" },
	[CHANGE_OF_LID] = { "lid", "master_sm_lid", "have to give the master its LID" },
	[CHANGE_TO_NO_MEMBER] = { "leaves_partition", "partition_config_file", "lose P_Key" },
	[CHANGE_TO_FULL] = { "made_full", "partition_config_file",
			     "go from limited to full in partition" },
	[CHANGE_TO_LIMITED] = { "made_limited", "partition_config_file",
				"go from full to limited in partition" },
	[CHANGE_TO_MEMBER] = { "joins_partition", "partition_config_file", "gain P_Key" },
	[CHANGE_OF_SLOT_0] = { "index0", "partition_config_file", "have slot 0 given to P_Key" },
	[CHANGE_OF_M_KEY] = { "m_key", "m_key", "get another M_Key or protection level" },
	[CHANGE_OF_MTU] = { "mtu", NULL, "go, when the link next trains, from an MTU of" },
	[CHANGE_OF_VLS] = { "vls", "max_op_vls",
			    "go, when the link next trains, from a VL count of" },
};

static int compare_changes(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct port_change *left = a, *right = b;

	if (left->kind != right->kind)
		return (int)left->kind - (int)right->kind;
	if (left->from != right->from)
		return left->from < right->from ? -1 : 1;
	return (left->to > right->to) - (left->to < right->to);
}

static void free_change(void *item)
{
	g_array_unref(((struct port_change *)item)->ports);
	g_free(item);
}

struct port_changes *port_changes_new(const struct config *config, const struct state *state,
				      uint64_t own_guid, uint64_t twin_guid)
{
	struct port_changes *changes = g_new0(struct port_changes, 1);

	changes->config = config;
	changes->state = state;
	changes->own_guid = own_guid;
	changes->twin_guid = twin_guid;
	changes->spare_pkey = pkey_spare(config, state);
	changes->list = g_tree_new_full(compare_changes, NULL, free_change, NULL);
	changes->live.keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	changes->wanted.keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	changes->otherwise.keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	return changes;
}

void port_changes_free(struct port_changes *changes)
{
	g_array_unref(changes->live.keys);
	g_array_unref(changes->wanted.keys);
	g_array_unref(changes->otherwise.keys);
	g_tree_unref(changes->list);
	g_free(changes);
}

static void note(struct port_changes *changes, const struct port *port, struct port_change sought)
{
	struct port_change *change = g_tree_lookup(changes->list, &sought);
	struct port_id id = port_id_of(port);

	if (!change) {
		sought.ports = g_array_new(FALSE, FALSE, sizeof id);
		change = g_memdup2(&sought, sizeof sought);
		g_tree_insert(changes->list, change, change);
	}
	g_array_append_val(change->ports, id);
}

static void compare(struct port_changes *changes, const struct port *port,
		    enum port_change_kind kind, uint64_t from, uint64_t to)
{
	if (from != to)
		note(changes, port, (struct port_change){ kind, from, .to = to });
}

static uint16_t base_at(const struct memberships *memberships, unsigned i)
{
	return g_array_index(memberships->keys, uint16_t, i) & PKEY_BASE_MASK;
}

static void index_keys(struct memberships *memberships)
{
	for (unsigned i = 0; i < memberships->keys->len; i++)
		memberships->of[base_at(memberships, i)] |=
			g_array_index(memberships->keys, uint16_t, i) & PKEY_FULL ? MEMBER_FULL
										  : MEMBER_LIMITED;
}

static void clear_keys(struct memberships *memberships)
{
	for (unsigned i = 0; i < memberships->keys->len; i++)
		memberships->of[base_at(memberships, i)] = MEMBER_NONE;
	g_array_set_size(memberships->keys, 0);
}

static enum port_change_kind kind_of(enum membership live, enum membership wanted)
{
	if (live == MEMBER_LIMITED && wanted)
		return CHANGE_TO_FULL;
	if (!(live & ~wanted))
		return CHANGE_TO_MEMBER;
	return wanted == MEMBER_LIMITED ? CHANGE_TO_LIMITED : CHANGE_TO_NO_MEMBER;
}

static void compare_memberships(struct port_changes *changes, const struct port *port,
				const struct memberships *listed, bool is_head)
{
	for (unsigned i = 0; i < listed->keys->len; i++) {
		uint16_t base = base_at(listed, i);
		enum membership live = changes->live.of[base], wanted = changes->wanted.of[base];

		if (live != wanted && !(is_head && live == changes->otherwise.of[base]))
			note(changes, port,
			     (struct port_change){ kind_of(live, wanted), base, .to = base });
		changes->live.of[base] = changes->wanted.of[base] = MEMBER_NONE;
	}
}

/* What SELF gives follows mastership, so for an SM's port to gain or lose that is no change. */
static void compare_pkeys(struct port_changes *changes, const struct port *port)
{
	const struct partitions *partitions = changes->config->partitions;
	struct partition_port who = { port->guid, port->node->record.info.type,
				      port->guid == changes->own_guid ||
					      port->guid == changes->twin_guid,
				      state_grants_of(changes->state, port->guid) };
	bool is_head = who.is_self || port->info.capabilities & CAP_IS_SM ||
		       port->info.lid == port->info.sm_lid;
	bool has_indx0 = partitions_keys_of(partitions, &who, changes->wanted.keys);
	uint16_t first = endport_pkey(port->endport, 0) & PKEY_BASE_MASK;

	EACH_ITEM(const struct pkey_record, block, port->endport->pkeys)
		for (const uint16_t *key = block->slots.keys;
		     key < block->slots.keys + PKEY_BLOCK_SIZE; key++)
			if (*key && *key != changes->spare_pkey)
				g_array_append_val(changes->live.keys, *key);
	who.is_self = !who.is_self;
	if (is_head)
		partitions_keys_of(partitions, &who, changes->otherwise.keys);
	if (has_indx0 && first != base_at(&changes->wanted, 0))
		note(changes, port,
		     (struct port_change){ CHANGE_OF_SLOT_0, base_at(&changes->wanted, 0),
					   .to = base_at(&changes->wanted, 0) });
	index_keys(&changes->live);
	index_keys(&changes->wanted);
	index_keys(&changes->otherwise);
	compare_memberships(changes, port, &changes->live, is_head);
	compare_memberships(changes, port, &changes->wanted, is_head);
	clear_keys(&changes->live);
	clear_keys(&changes->wanted);
	clear_keys(&changes->otherwise);
}

void port_changes_add_lmc(struct port_changes *changes, const struct node *node)
{
	EACH_PORT(port, node)
		if (port_is_configured(port))
			compare(changes, port, CHANGE_OF_LMC, port->info.lmc, changes->config->lmc);
}

static void compare_end_port(struct port_changes *changes, const struct port *port)
{
	const struct config *config = changes->config;

	compare(changes, port, CHANGE_OF_PREFIX, port->info.gid_prefix, config->subnet_prefix);
	/* A master's port gives that LID up at any takeover. */
	if (config->master_sm_lid &&
	    (unsigned)port->info.lid >> config->lmc == config->master_sm_lid >> config->lmc &&
	    port->info.lid != port->info.sm_lid && port->guid != changes->own_guid)
		note(changes, port, (struct port_change){ .kind = CHANGE_OF_LID });
	if (port->info.m_key != m_key_configured(config, port->guid) ||
	    port->info.m_key_protection != config->m_key_protection_level)
		note(changes, port, (struct port_change){ .kind = CHANGE_OF_M_KEY });
	if (port->endport && items_begin(port->endport->pkeys))
		compare_pkeys(changes, port);
}

void port_changes_add(struct port_changes *changes, const struct node *node)
{
	port_changes_add_lmc(changes, node);
	if (port_is_configured(node->ports))
		compare_end_port(changes, node->ports);
	EACH_PORT(port, node) {
		if (port_is_configured(port))
			compare_end_port(changes, port);
		if (!port->far || port->info.state != PORT_ACTIVE ||
		    port->far->info.state != PORT_ACTIVE || !port_is_first_end(port))
			continue;
		compare(changes, port, CHANGE_OF_MTU, mtu_bytes(port->info.neighbor_mtu),
			mtu_bytes(link_wanted_mtu(port)));
		compare(changes, port, CHANGE_OF_VLS, data_vls_of(port->info.operational_vls),
			data_vls_of(link_wanted_vls(changes->config, port)));
	}
}

GTree *port_changes_list(const struct port_changes *changes)
{
	return changes->list;
}

bool port_changes_need_force(const struct port_changes *changes)
{
	GTreeNode *worst = g_tree_node_first(changes->list);

	return worst && port_change_needs_force(g_tree_node_value(worst));
}

const char *port_change_name(const struct port_change *change)
{
	return kinds[change->kind].name;
}

const char *port_change_option(const struct port_change *change)
{
	return kinds[change->kind].option;
}

char *port_change_text(const struct port_change *change, const struct config *config,
		       const struct state *state)
{
	unsigned count = change->ports->len;
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%u %s would %s", count, count == 1 ? "port" : "ports",
			kinds[change->kind].text);
	if (change->kind == CHANGE_OF_PREFIX)
		g_string_append_printf(text, " " GUID_FORMAT " to " GUID_FORMAT, change->from,
				       change->to);
	else if (change->from != change->to)
		g_string_append_printf(text, " %" PRIu64 " to %" PRIu64, change->from, change->to);
	else if (change->to)
		g_string_append_printf(text, " 0x%04" PRIx64, change->to);
	for (unsigned i = 0; i < MIN(count, PORTS_NAMED); i++) {
		const struct port *port =
			state_port_by_id(state, g_array_index(change->ports, struct port_id, i));

		g_string_append_printf(text, "%s%s", i ? ", " : " (",
				       port ? port_name(config, port).text : "one that has left");
	}
	g_string_append(text, count > PORTS_NAMED ? ", ...)" : ")");
	if (port_change_option(change))
		g_string_append_printf(text, "; see %s", port_change_option(change));
	return g_string_free(text, FALSE);
}
