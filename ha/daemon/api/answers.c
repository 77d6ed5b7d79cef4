/* What the API says, in the forms that its clients insist on. */
#include "ha/daemon/api/call.h"

#include "sm/mad/rates.h"
#include "sm/model/all_partitions.h"
#include "sm/model/m_keys.h"
#include "sm/model/names.h"

/* Clients compare these as strings. */
#define BARE_GUID_FORMAT "%016" PRIx64

/* A client asks only whether a key is still the one that everybody knows. */
static json_t *stand_in(uint64_t key, uint64_t well_known)
{
	uint64_t other = key == UINT64_MAX ? UINT64_MAX - 1 : UINT64_MAX;

	return json_sprintf(GUID_FORMAT, key == well_known ? well_known : other);
}

static json_t *sm_conf_json(const struct config *config)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:b}", "subnet_prefix",
			 json_sprintf(GUID_FORMAT, config->subnet_prefix), "m_key",
			 stand_in(config->m_key, 0), "sm_key", stand_in(config->sm_key, 1),
			 "sa_key", stand_in(config->sa_key, DEFAULT_SA_KEY), "m_key_per_port",
			 m_keys_are_per_port(config));
}

static void clear_copy(void *item)
{
	struct partition *copy = item;

	g_clear_pointer(&copy->members, g_array_unref);
	g_free(copy->name);
}

static void copy_partition(struct api_call *call, const struct partition *partition)
{
	struct partition copy = *partition;

	copy.name = g_strdup(partition->name);
	copy.members = call->with_guids ? g_array_copy(partition->members) : NULL;
	g_array_append_val(call->partitions, copy);
}

static void copy_partitions(struct api_call *call, const struct config *config,
			    const struct state *state)
{
	call->partitions = g_array_new(FALSE, FALSE, sizeof(struct partition));
	g_array_set_clear_func(call->partitions, clear_copy);
	if (!call->pkey)
		EACH_PARTITION(partition, config, state)
			copy_partition(call, partition);
	else if (partition_with_key(config, state, call->pkey))
		copy_partition(call, partition_with_key(config, state, call->pkey));
}

void api_call_read(struct api_call *call, const struct config *config, const struct state *state)
{
	if (call->subject == API_VERSION)
		call->text = json_to_text(
			json_pack("{s:s}", "ufm_release_version", "twinsm-" TWINSM_VERSION));
	else if (call->subject == API_SM_CONF)
		call->text = json_to_text(sm_conf_json(config));
	else if (call->subject == API_PARTITIONS)
		copy_partitions(call, config, state);
}

static const char *logical_state(const struct port *port)
{
	static const char *const names[] = {
		[PORT_INIT] = "Initialize", [PORT_ARMED] = "Armed", [PORT_ACTIVE] = "Active"
	};

	return port->far && port->info.state >= PORT_INIT && port->info.state <= PORT_ACTIVE
		       ? names[port->info.state]
		       : "Down";
}

void api_list_ports(const struct config *config, const struct node *node, json_t *rows)
{
	if (!node_is_host(node))
		return;
	EACH_PORT(port, node) {
		if (!port->guid)
			continue;
		json_array_append_new(
			rows,
			json_pack("{s:o, s:o, s:o, s:o, s:s, s:s, s:s, s:i}", "guid",
				  json_sprintf(BARE_GUID_FORMAT, port->guid), "name",
				  json_sprintf(BARE_GUID_FORMAT "_%u", port->guid, port->number),
				  "systemID", json_sprintf(BARE_GUID_FORMAT, node->record.guid),
				  "dname", json_sprintf("%u", port->number), "system_name",
				  node_name(config, node).text, "physical_state",
				  port->far && port->info.state >= PORT_INIT ? "Link Up"
									     : "Polling",
				  "logical_state", logical_state(port), "lid", port->info.lid));
	}
}

static const char *full_or_limited(enum membership membership)
{
	return membership & MEMBER_FULL ? "full" : "limited";
}

static json_t *guids_json(const struct partition *partition)
{
	json_t *guids = json_array();

	EACH_MEMBER(member, partition->members)
		json_array_append_new(guids, json_pack("{s:o, s:b, s:s}", "guid",
						       json_sprintf(BARE_GUID_FORMAT, member->guid),
						       "index0", member->index0, "membership",
						       full_or_limited(member->membership)));
	return guids;
}

static json_t *qos_json(const struct partition *partition)
{
	unsigned bytes = mtu_bytes(partition->mtu);

	return json_pack("{s:o, s:i, s:o}", "mtu_limit",
			 bytes % 1024 ? json_real(bytes / 1024.0) : json_integer(bytes / 1024),
			 "service_level", partition->sl, "rate_limit",
			 gbps_json(rate_mbps(partition->rate)));
}

static json_t *partition_json(const struct api_call *call, const struct partition *partition)
{
	return json_pack("{s:s, s:b, s:s*, s:o*, s:o*}", "partition", partition->name, "ip_over_ib",
			 partition->has_ipoib, "membership",
			 partition->pkey == PKEY_DEFAULT ? full_or_limited(partition->hosts) : NULL,
			 "qos_conf", call->with_qos ? qos_json(partition) : NULL, "guids",
			 call->with_guids ? guids_json(partition) : NULL);
}

/* A partition that is absent is an empty object, since one client takes 404 for a hard error. */
static json_t *partitions_json(const struct api_call *call)
{
	const struct partition *partitions = (const struct partition *)call->partitions->data;

	if (call->pkey && call->partitions->len)
		return partition_json(call, partitions);

	json_t *all = json_object();

	for (unsigned i = 0; i < call->partitions->len; i++) {
		g_autofree char *key = g_strdup_printf("0x%x", partitions[i].pkey);

		json_object_set_new(all, key, partition_json(call, &partitions[i]));
	}
	return all;
}

GString *api_call_take_answer(struct api_call *call)
{
	if (call->error)
		return json_to_text(json_pack("{s:s}", "error", call->error));
	if (call->partitions)
		return json_to_text(partitions_json(call));
	return call->text ? g_steal_pointer(&call->text) : g_string_new("{}");
}
