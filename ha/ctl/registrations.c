/* What hosts have registered with the SA. */
#include "ha/ctl/ctl.h"
#include "sm/mad/mad.h"

#include <stdlib.h>

/* An MGID, or a number that is too high for a LID and too low for a GUID. */
static bool names_group(const char *word)
{
	char *end;
	uint64_t number = g_ascii_strtoull(word, &end, 0);

	if (g_hostname_is_ip_address(word))
		return !g_ascii_strncasecmp(word, "ff", 2);
	return !*end && number >= MLID_FIRST && number <= LID_PERMISSIVE;
}

static int list(const struct invocation *invocation, json_t *request, const struct column *columns)
{
	char *error = NULL;
	json_auto_t *rows = ctl_call(invocation->socket_path, request, &error);

	if (!rows)
		return ctl_fail(error);
	print_rows(invocation, columns, rows);
	return EXIT_SUCCESS;
}

int run_members(const struct invocation *invocation)
{
	json_t *request = ctl_request("members");
	const char *word = invocation->operands[0];

	if (word)
		json_object_set_new(request, names_group(word) ? "group" : "node", text_json(word));
	return list(invocation, request,
		    COLUMNS({ "MLID", "mlid" }, { "MGID", "mgid" }, { "MEMBER", "name" },
			    { "LID", "lid" }, { "GID", "gid" }, { "JOINED AS", "join_state" }));
}

int run_services(const struct invocation *invocation)
{
	json_t *request = ctl_request("services");

	if (invocation->operands[0])
		json_object_set_new(request, "node", text_json(invocation->operands[0]));
	return list(invocation, request,
		    COLUMNS({ "SERVICE ID", "service_id" }, { "SERVICE", "service_name" },
			    { "OFFERED BY", "name" }, { "GID", "gid" }, { "P_KEY", "pkey" },
			    { "LEASE (S)", "lease_s" }));
}
