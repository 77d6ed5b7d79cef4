#include "sm/model/names.h"

#include "sm/base/text.h"

#include <arpa/inet.h>

enum {
	NODE_NAME_MAX = 128 /* bytes, leaving room for a port number or a GUID */
};

struct name described_name(const struct config *config, uint64_t guid, const uint8_t *raw)
{
	g_autofree char *description = g_strndup((const char *)raw, NODE_DESCRIPTION_SIZE);
	const char *mapped = config_node_name(config, guid);
	g_autofree char *text = text_printable(mapped ? mapped : g_strstrip(description));
	struct name name;
	const char *end;

	if (!*text) {
		g_snprintf(name.text, sizeof name.text, GUID_FORMAT, guid);
		return name;
	}
	/* Cut between characters. */
	g_utf8_validate_len(text, MIN(strlen(text), NODE_NAME_MAX), &end);
	g_strlcpy(name.text, text, end - text + 1);
	return name;
}

struct name node_name(const struct config *config, const struct node *node)
{
	return described_name(config, node->record.guid, node->record.description);
}

struct name port_name(const struct config *config, const struct port *port)
{
	struct name name = node_name(config, port->node);
	size_t length = strlen(name.text);

	if (port->number && (node_is_switch(port->node) || port->node->record.info.port_count > 1))
		g_snprintf(name.text + length, sizeof name.text - length, " port %u", port->number);
	return name;
}

struct name cable_name(const struct config *config, const struct port *port)
{
	struct name name = port_name(config, port), far = port_name(config, port->far);
	size_t length = strlen(name.text);

	/* One end is enough to find it by. */
	if (length + strlen(" to ") + strlen(far.text) < sizeof name.text)
		g_snprintf(name.text + length, sizeof name.text - length, " to %s", far.text);
	return name;
}

struct name agent_name(const struct config *config, const struct port *port)
{
	struct name name;

	g_snprintf(name.text, sizeof name.text, "%s%s",
		   port_is_external(port) ? "the node beyond " : "", port_name(config, port).text);
	return name;
}

struct name guid_name(const struct config *config, const struct state *state, uint64_t port_guid)
{
	const struct port *port = state_port_by_guid(state, port_guid);
	struct name name;

	if (port)
		g_snprintf(name.text, sizeof name.text, "%s (" GUID_FORMAT ")",
			   port_name(config, port).text, port_guid);
	else
		g_snprintf(name.text, sizeof name.text, GUID_FORMAT, port_guid);
	return name;
}

struct name gid_name(struct gid gid)
{
	uint64_t wire[] = { GUINT64_TO_BE(gid.prefix), GUINT64_TO_BE(gid.guid) };
	struct name name;

	inet_ntop(AF_INET6, wire, name.text, sizeof name.text);
	return name;
}
