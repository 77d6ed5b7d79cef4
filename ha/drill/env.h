/* What the parts of a drill share. They keep no pointer into the state, which a rejoin replaces. */
#pragma once

#include "ha/drill/report.h"
#include "ha/twin.h"
#include "sm/fabric/mad_client.h"
#include "sm/model/names.h"

struct drill_env {
	struct runtime *runtime;
	const struct config *config;
	struct twin *twin;
	struct drill_report report;
	struct mad_client sa_client;			 /* used by one phase at a time */
	uint32_t group_keys[MLID_LAST - MLID_FIRST + 1]; /* of the groups that were recorded */
};

/* With master_sm_lid the two SM ports are meant to change LID, and all that follows from that. */
static inline bool env_exempts(const struct drill_env *env, uint64_t port_guid)
{
	return env->config->master_sm_lid &&
	       (port_guid == env->report.from_guid || port_guid == env->report.to_guid);
}

static inline struct name env_name(const struct drill_env *env, uint64_t port_guid)
{
	return guid_name(env->config, twin_state(env->twin), port_guid);
}
