/* What a PathRecord says of a pair of ports. It needs no SA, so a standby can explain one too. */
#pragma once

#include "sm/config/config.h"
#include "sm/mad/rates.h"
#include "sm/mad/records.h"
#include "sm/model/route.h"

enum path_component {
	PATH_SERVICE_ID = COMPONENT(0) | COMPONENT(1),
	PATH_DGID = COMPONENT(2),
	PATH_SGID = COMPONENT(3),
	PATH_DLID = COMPONENT(4),
	PATH_SLID = COMPONENT(5),
	PATH_FLOW_LABEL = COMPONENT(8),
	PATH_TRAFFIC_CLASS = COMPONENT(10),
	PATH_REVERSIBLE = COMPONENT(11),
	PATH_COUNT = COMPONENT(12),
	PATH_PKEY = COMPONENT(13),
	PATH_QOS_CLASS = COMPONENT(14),
	PATH_SL = COMPONENT(15),
	PATH_MTU_SELECTOR = COMPONENT(16),
	PATH_RATE_SELECTOR = COMPONENT(18),
	PATH_LIFE_SELECTOR = COMPONENT(20),
};

struct path_query {
	const struct endport *source, *destination; /* both present */
	uint16_t slid, dlid;
	/* A client's further demands. With no components there are none. */
	struct sa_path_record asked;
	uint64_t components;
};

enum path_outcome {
	PATH_FOUND,
	PATH_NO_PARTITION, /* the ports share none that the request and its QoS level allow */
	PATH_NO_ROUTE,	   /* `there` tells why */
	PATH_ONE_WAY,	   /* a reversible path was asked for, and `back` tells why there is none */
	PATH_SL_DROPPED,   /* its SL maps to VL 15 on the way, or back if it must be reversible */
	PATH_DEMAND_UNMET, /* an MTU, rate, lifetime or SL that cannot be had */
};

struct path {
	struct sa_path_record record; /* with the ports' own GIDs */
	enum route_outcome there, back;
	struct route route, return_route;
};

enum path_outcome path_find(const struct config *config, const struct state *state,
			    const struct path_query *query, struct path *path);
struct constraint path_mtu_constraint(const struct sa_path_record *asked, uint64_t components);
struct constraint path_rate_constraint(const struct sa_path_record *asked, uint64_t components);
