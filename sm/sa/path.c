#include "sm/sa/path.h"

#include "sm/model/all_partitions.h"
#include "sm/model/port_qos.h"
#include "sm/sa/access.h"

#include <string.h>

struct constraint path_mtu_constraint(const struct sa_path_record *asked, uint64_t components)
{
	return constraint_if_given(
		components, PATH_MTU_SELECTOR,
		(struct constraint){ SCALE_MTU, asked->mtu_selector, asked->mtu });
}

struct constraint path_rate_constraint(const struct sa_path_record *asked, uint64_t components)
{
	return constraint_if_given(
		components, PATH_RATE_SELECTOR,
		(struct constraint){ SCALE_RATE, asked->rate_selector, asked->rate });
}

static struct constraint life_constraint(const struct sa_path_record *asked, uint64_t components)
{
	return constraint_if_given(
		components, PATH_LIFE_SELECTOR,
		(struct constraint){ SCALE_LIFE, asked->life_selector, asked->life });
}

/* `description` is room for a terminated copy of the node's. */
static struct qos_port describe_port(const struct state *state, const struct endport *endport,
				     char description[NODE_DESCRIPTION_SIZE + 1])
{
	const struct node_record *node = &endport->port->node->record;

	memcpy(description, node->description, NODE_DESCRIPTION_SIZE);
	description[NODE_DESCRIPTION_SIZE] = '\0';
	return (struct qos_port){ partition_port_of(state, endport->port), description,
				  endport->port->number };
}

static const struct qos_level *find_level(const struct config *config, const struct state *state,
					  const struct path_query *query)
{
	static const struct qos_level no_limits = { QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET,
						    NULL };

	if (!config->qos)
		return &no_limits;

	char descriptions[2][NODE_DESCRIPTION_SIZE + 1];
	const struct sa_path_record *asked = &query->asked;
	struct qos_query qos_query = {
		.source = describe_port(state, query->source, descriptions[0]),
		.destination = describe_port(state, query->destination, descriptions[1]),
		.service_id = asked->service_id,
		.qos_class = asked->qos_class,
		.pkey = asked->pkey,
		.has_service_id = query->components & PATH_SERVICE_ID,
		.has_qos_class = query->components & PATH_QOS_CLASS,
		.has_pkey = query->components & PATH_PKEY,
	};
	const struct qos_level *level = qos_level_for(config, &qos_query);

	return level ? level : &no_limits;
}

static bool pkey_serves(const struct path_query *query, const struct qos_level *level,
			uint16_t pkey)
{
	return access_in_partition(query->source, query->destination, pkey) &&
	       qos_level_allows_pkey(level, pkey);
}

/* In the order of pkey_rank. Within a partition, the full member's key comes first. */
static bool comes_before(uint16_t key, uint16_t other)
{
	return pkey_rank(key) == pkey_rank(other) ? key > other : pkey_rank(key) < pkey_rank(other);
}

static uint16_t choose_pkey(const struct path_query *query, const struct qos_level *level)
{
	uint16_t chosen = 0;

	if (query->components & PATH_PKEY)
		return pkey_serves(query, level, query->asked.pkey) ? query->asked.pkey : 0;
	EACH_ITEM(const struct pkey_record, record, query->source->pkeys)
		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
			uint16_t key = record->slots.keys[slot];

			if (key && (!chosen || comes_before(key, chosen)) &&
			    pkey_serves(query, level, key))
				chosen = key;
		}
	return chosen;
}

static uint8_t choose_sl(const struct config *config, const struct state *state,
			 const struct path_query *query, const struct qos_level *level,
			 uint16_t pkey)
{
	if (level->sl != QOS_UNSET)
		return level->sl;
	return query->components & PATH_SL ? query->asked.sl : partition_sl(config, state, pkey);
}

static bool drops_sl(const struct config *config, const struct route *route, uint8_t sl)
{
	for (unsigned i = 0; config->qos && i < route->links; i++) {
		enum qos_port_type type = port_qos_type(route->exits[i]);

		/* Ports of one type drop the same SLs. */
		if ((!i || type != port_qos_type(route->exits[i - 1])) &&
		    qos_port_tables(config, type, 1).sl2vl.vls[sl] == QOS_VL_DROP)
			return true;
	}
	return false;
}

/* A reversible path must hold in both directions, which need not cross the same links. */
static void take_limits(const struct path_query *query, const struct qos_level *level,
			struct path *path)
{
	struct sa_path_record *record = &path->record;
	uint32_t mbps = path->route.mbps;

	record->mtu = path->route.mtu;
	if (record->reversible) {
		record->mtu = MIN(record->mtu, path->return_route.mtu);
		mbps = MIN(mbps, path->return_route.mbps);
	}
	if (level->mtu_limit != QOS_UNSET)
		record->mtu = MIN(record->mtu, level->mtu_limit);
	if (level->rate_limit != QOS_UNSET)
		mbps = MIN(mbps, rate_mbps(level->rate_limit));
	if (level->packet_life != QOS_UNSET && query->source != query->destination)
		record->life = level->packet_life;
	record->rate = mbps == UINT32_MAX ? RATE_10_GBPS : rate_code(mbps);
}

/* A rate selector may pick any code, so it is then lowered to one that both ports know. */
static bool choose_rate(const struct path_query *query, uint8_t *rate)
{
	struct constraint constraint = path_rate_constraint(&query->asked, query->components);

	if (!constraint_apply(constraint, rate))
		return false;
	*rate = rate_known_to(*rate, &query->source->port->info);
	*rate = rate_known_to(*rate, &query->destination->port->info);
	return constraint_is_met_by(constraint, *rate);
}

static bool apply_components(const struct path_query *query, struct sa_path_record *record)
{
	const struct sa_path_record *asked = &query->asked;
	uint64_t components = query->components;

	if (components & PATH_SL && asked->sl != record->sl)
		return false;
	if (components & PATH_SERVICE_ID)
		record->service_id = asked->service_id;
	if (components & PATH_FLOW_LABEL)
		record->flow_label = asked->flow_label;
	if (components & PATH_TRAFFIC_CLASS)
		record->traffic_class = asked->traffic_class;
	if (components & PATH_QOS_CLASS)
		record->qos_class = asked->qos_class;

	return constraint_apply(path_mtu_constraint(asked, components), &record->mtu) &&
	       choose_rate(query, &record->rate) &&
	       constraint_apply(life_constraint(asked, components), &record->life);
}

enum path_outcome path_find(const struct config *config, const struct state *state,
			    const struct path_query *query, struct path *path)
{
	const struct endport *source = query->source, *destination = query->destination;
	const struct qos_level *level = find_level(config, state, query);
	bool must_be_reversible = query->components & PATH_REVERSIBLE && query->asked.reversible;
	struct sa_path_record *record = &path->record;

	/* The hop limit stays zero: any other makes Linux add a GRH. */
	*record = (struct sa_path_record){
		.dgid = { config->subnet_prefix, destination->record.guid },
		.sgid = { config->subnet_prefix, source->record.guid },
		.dlid = query->dlid,
		.slid = query->slid,
		.pkey = choose_pkey(query, level),
		.mtu_selector = SELECT_EXACTLY,
		.rate_selector = SELECT_EXACTLY,
		.life_selector = SELECT_EXACTLY,
		.life = source == destination ? 0 : config->subnet_timeout,
	};
	path->there = route_trace(source->port, destination->port, record->dlid, &path->route);
	path->back =
		route_trace(destination->port, source->port, record->slid, &path->return_route);
	record->reversible = path->back == ROUTE_ARRIVES;
	if (!record->pkey)
		return PATH_NO_PARTITION;
	if (path->there != ROUTE_ARRIVES)
		return PATH_NO_ROUTE;
	if (!record->reversible && must_be_reversible)
		return PATH_ONE_WAY;
	record->sl = choose_sl(config, state, query, level, record->pkey);
	if (record->reversible && drops_sl(config, &path->return_route, record->sl))
		record->reversible = false;
	if (drops_sl(config, &path->route, record->sl) ||
	    (must_be_reversible && !record->reversible))
		return PATH_SL_DROPPED;
	take_limits(query, level, path);
	return apply_components(query, record) ? PATH_FOUND : PATH_DEMAND_UNMET;
}
