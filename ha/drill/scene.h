/* What the parts of a drill share. They keep no pointer into the state, which a rejoin replaces. */
#pragma once

#include "ha/drill/report.h"
#include "ha/twin.h"
#include "sm/fabric/mad_client.h"
#include "sm/model/names.h"

struct scene {
	struct runtime *runtime;
	const struct config *config;
	struct twin *twin;
	struct drill_report report;
	struct mad_client sa_client;			  /* used by one phase at a time */
	uint32_t group_marks[MLID_LAST - MLID_FIRST + 1]; /* of the groups that were recorded */
};

/* With master_sm_lid the two SM ports are meant to change LID, and all that follows from that. */
static inline bool scene_exempts(const struct scene *scene, uint64_t port_guid)
{
	return scene->config->master_sm_lid &&
	       (port_guid == scene->report.from_guid || port_guid == scene->report.to_guid);
}

static inline struct name scene_name(const struct scene *scene, uint64_t port_guid)
{
	return guid_name(scene->config, twin_state(scene->twin), port_guid);
}
