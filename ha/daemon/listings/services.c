/* Registered services: all, or those of one port. A ServiceKey is a secret, and is left out. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/request.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/cursor.h"
#include "ha/daemon/listings/registrant.h"
#include "sm/base/text.h"

struct services {
	struct cursor cursor;
	uint64_t guid, last_guid;
	struct service_record last; /* that was listed: a port may have too many for one step */
};

static json_t *service_json(const struct daemon *daemon, const struct endport *endport,
			    const struct service_record *service)
{
	const struct sa_service_record *record = &service->attribute;
	g_autofree char *raw = g_strndup((const char *)record->name, sizeof record->name);
	g_autofree char *name = text_printable(raw);
	json_t *row = json_pack(
		"{s:o, s:s, s:o, s:o}", "service_id", json_sprintf(GUID_FORMAT, service->id),
		"service_name", name, "pkey", hex_json(service->pkey), "lease_s",
		record->lease_s == SERVICE_LEASE_FOREVER ? json_null()
							 : json_integer(record->lease_s));

	json_object_update_new(row, registrant_json(daemon, endport, service->gid_guid));
	return row;
}

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct services *services = (struct services *)cursor;
	const struct endport *endport =
		guid_tree_ceiling(twin_state(daemon->twin)->endports, services->guid);

	if (!endport || endport->record.guid > services->last_guid)
		return false;
	services->guid = endport->record.guid;

	GTreeNode *at = endport->services && services->last.guid == services->guid
				? g_tree_upper_bound(endport->services, &services->last)
				: tree_begin(endport->services);

	if (!at)
		return services->guid++ < services->last_guid;
	services->last = *(const struct service_record *)g_tree_node_value(at);
	json_append_row(text, service_json(daemon, endport, &services->last));
	return true;
}

void command_services(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	const struct port *port = NULL;

	if (!request_port(daemon, client, request, "node", &port))
		return;

	struct services *services = g_new(struct services, 1);

	*services =
		(struct services){ .cursor = { next, cursor_free },
				   .guid = port ? management_port(port)->guid : 0,
				   .last_guid = port ? management_port(port)->guid : UINT64_MAX };
	cursor_answer(daemon, &services->cursor, client);
}
