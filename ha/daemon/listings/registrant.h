/* The port behind a registration, as `members` and `services` show it. */
#pragma once

#include "ha/daemon/daemon.h"
#include "ha/daemon/json_values.h"
#include "sm/model/names.h"

/* Its name, LID, GUID and GID. An absent one has no name. */
static inline json_t *registrant_json(const struct daemon *daemon, const struct endport *endport,
				      uint64_t gid_guid)
{
	const struct config *config = daemon->config;

	return json_pack("{s:o, s:i, s:o, s:s}", "name",
			 endport->port ? json_string(port_name(config, endport->port).text)
				       : json_null(),
			 "lid", state_lid_of(twin_state(daemon->twin), endport), "guid",
			 guid_json(endport->record.guid), "gid",
			 gid_name((struct gid){ config->subnet_prefix, gid_guid }).text);
}
