#include "sm/sa/path.h"

#include "sm/mad/rates.h"
#include "sm/sa/access.h"

static struct wish mtu_wish(const struct path_record *asked, uint64_t components)
{
	return wish_if_given(components, PATH_MTU_SELECTOR,
			     (struct wish){ SCALE_MTU, asked->mtu_selector, asked->mtu });
}

static struct wish rate_wish(const struct path_record *asked, uint64_t components)
{
	return wish_if_given(components, PATH_RATE_SELECTOR,
			     (struct wish){ SCALE_RATE, asked->rate_selector, asked->rate });
}

static struct wish life_wish(const struct path_record *asked, uint64_t components)
{
	return wish_if_given(components, PATH_LIFE_SELECTOR,
			     (struct wish){ SCALE_LIFE, asked->life_selector, asked->life });
}

bool path_demands_are_valid(const struct path_record *asked, uint64_t components)
{
	return wish_is_valid(mtu_wish(asked, components)) &&
	       wish_is_valid(rate_wish(asked, components));
}

static uint16_t choose_pkey(const struct path_question *question)
{
	if (!(question->components & PATH_PKEY))
		return access_shared_pkey(question->source, question->destination);

	uint16_t pkey = question->asked->pkey;

	return access_in_partition(question->source, question->destination, pkey) ? pkey : 0;
}

/* A reversible path must hold in both directions, which need not cross the same links. */
static void take_limits(const struct path_question *question, struct path *path)
{
	struct path_record *record = &path->record;
	uint32_t mbps = path->route.mbps;

	record->mtu = path->route.mtu;
	if (record->reversible) {
		record->mtu = MIN(record->mtu, path->return_route.mtu);
		mbps = MIN(mbps, path->return_route.mbps);
	}
	record->rate = mbps == UINT32_MAX ? RATE_10_GBPS : rate_code(mbps);
	record->rate = rate_known_to(record->rate, &question->source->port->info);
	record->rate = rate_known_to(record->rate, &question->destination->port->info);
}

static bool meet_demands(const struct path_question *question, struct path_record *record)
{
	const struct path_record *asked = question->asked;
	uint64_t components = question->components;

	if (!components)
		return true;
	if (components & PATH_SERVICE_ID)
		record->service_id = asked->service_id;
	if (components & PATH_FLOW_LABEL)
		record->flow_label = asked->flow_label;
	if (components & PATH_TRAFFIC_CLASS)
		record->traffic_class = asked->traffic_class;
	if (components & PATH_QOS_CLASS)
		record->qos_class = asked->qos_class;
	if (components & PATH_SL)
		record->sl = asked->sl;
	return wish_grant(mtu_wish(asked, components), &record->mtu) &&
	       wish_grant(rate_wish(asked, components), &record->rate) &&
	       wish_grant(life_wish(asked, components), &record->life);
}

enum path_outcome path_find(const struct config *config, const struct path_question *question,
			    struct path *path)
{
	const struct endpoint *source = question->source, *destination = question->destination;
	struct path_record *record = &path->record;

	/* The hop limit stays zero: any other makes Linux add a GRH. */
	*record = (struct path_record){
		.dgid = { config->subnet_prefix, destination->fact.guid },
		.sgid = { config->subnet_prefix, source->fact.guid },
		.dlid = question->dlid,
		.slid = question->slid,
		.pkey = choose_pkey(question),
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
	if (!record->reversible && question->components & PATH_REVERSIBLE &&
	    question->asked->reversible)
		return PATH_ONE_WAY;
	take_limits(question, path);
	return meet_demands(question, record) ? PATH_FOUND : PATH_DEMAND_UNMET;
}
