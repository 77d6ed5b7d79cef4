#include "sm/model/link_lag.h"

#include "sm/base/text.h"
#include "sm/model/names.h"
#include "sm/model/port_qos.h"

enum {
	LACKS_VLS = 1 << 0,
	LACKS_MTU = 1 << 1,
};

static const char *const settings[] = {
	[LACKS_VLS] = "max_op_vls",
	[LACKS_MTU] = "the MTU",
	[LACKS_VLS | LACKS_MTU] = "max_op_vls and the MTU",
};

static unsigned lacks_at(const struct config *config, const struct port *port)
{
	return (port->info.operational_vls != link_wanted_vls(config, port) ? LACKS_VLS : 0) |
	       (port->info.neighbor_mtu != link_wanted_mtu(port) ? LACKS_MTU : 0);
}

static unsigned lacks(const struct config *config, const struct port *port)
{
	if (!port->far || port->info.state != PORT_ACTIVE || port->far->info.state != PORT_ACTIVE)
		return 0;
	return lacks_at(config, port) | lacks_at(config, port->far);
}

const char *link_lag(const struct config *config, const struct port *port)
{
	return settings[lacks(config, port)];
}

GPtrArray *lagging_links(const struct config *config, const struct state *state)
{
	GPtrArray *links = g_ptr_array_new();

	EACH_NODE(node, state)
		EACH_PORT(port, node)
			if (port->far && port_is_first_end(port) && lacks(config, port))
				g_ptr_array_add(links, (void *)port);
	return links;
}

char *lagging_links_text(const struct config *config, const struct state *state)
{
	g_autoptr(GPtrArray) links = lagging_links(config, state);
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned lacked = 0, count = 0;

	EACH_ITEM(const struct port, port, links) {
		lacked |= lacks(config, port);
		if (text_list_next(names, &count))
			g_string_append(names, cable_name(config, port).text);
	}
	text_list_end(names, count);
	return count ? g_strdup_printf("%s will be in force on %u %s only after retraining: %s",
				       settings[lacked], count, count == 1 ? "link" : "links",
				       names->str)
		     : NULL;
}
