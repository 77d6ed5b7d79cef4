#include "ha/daemon/listings/listing.h"
#include "sm/health/health.h"
#include "sm/mad/rates.h"
#include "sm/model/link_lag.h"
#include "sm/model/names.h"
#include "sm/model/slow_links.h"

static const char *state_name(const struct port *port)
{
	static const char *const names[] = { "unknown", "down", "init", "armed", "active" };

	return names[MIN(MIN(port->info.state, port->far->info.state), PORT_ACTIVE)];
}

/* A standby reads no counters. */
static const struct port_errors *errors_of(const struct daemon *daemon, const struct port *port)
{
	const struct health *health = daemon_health(daemon);

	return health ? health_port_errors(health, port) : NULL;
}

/* Relay errors and discards say nothing against the cable. */
static char *cable_errors_text(const struct port_errors *errors)
{
	struct port_errors of_cable = errors ? *errors : (struct port_errors){ 0 };

	of_cable.total[COUNT_RELAY_ERRORS] = of_cable.total[COUNT_TRANSMIT_DISCARDS] = 0;
	of_cable.per_minute[COUNT_RELAY_ERRORS] = of_cable.per_minute[COUNT_TRANSMIT_DISCARDS] = 0;
	return port_errors_text(&of_cable);
}

/* The worst that is wrong with a link, to be freed, or NULL. */
static char *trouble_of(const struct daemon *daemon, const struct port *port)
{
	const struct quarantine_record *quarantine = link_quarantine(port);
	const struct port *ends[] = { port, port->far };
	bool observes = twin_observer(daemon->twin);

	if (quarantine)
		return g_strconcat(observes ? "would be in quarantine: " : "in quarantine: ",
				   quarantine_reason_name(quarantine->reason), NULL);
	if (port->info.state != PORT_ACTIVE || port->far->info.state != PORT_ACTIVE)
		return g_strdup("not Active");
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		g_autofree char *errors = cable_errors_text(errors_of(daemon, ends[i]));

		if (errors)
			return g_strdup_printf("%s at %s", errors,
					       port_name(daemon->config, ends[i]).text);
	}

	const char *lag = observes ? NULL : link_lag(daemon->config, port);
	g_autofree char *shortfall = link_shortfall_text(daemon->config, port);

	if (!lag)
		return g_steal_pointer(&shortfall);
	return g_strdup_printf("must retrain for %s%s%s", lag, shortfall ? "; " : "",
			       shortfall ? shortfall : "");
}

static json_t *link_json(const struct daemon *daemon, const struct port *port)
{
	g_autofree char *trouble = trouble_of(daemon, port);
	json_t *row = direction_json(daemon->config, port);

	json_object_update_new(
		row, json_pack("{s:s, s:i, s:o, s:o, s:s?}", "state", state_name(port), "lanes",
			       link_lanes(&port->info), "gbps", gbps_json(port->mbps), "mtu",
			       mtu_json(MIN(port->mtu, port->far->mtu)), "trouble", trouble));
	return row;
}

static bool is_first_end(G_GNUC_UNUSED const struct daemon *daemon, const struct port *port)
{
	return port_is_first_end(port);
}

static bool is_first_end_of_bad_link(const struct daemon *daemon, const struct port *port)
{
	g_autofree char *trouble = is_first_end(daemon, port) ? trouble_of(daemon, port) : NULL;

	return trouble;
}

static bool list_cabled_ports(const struct daemon *daemon, uint64_t *owner, json_t *rows,
			      bool (*is_wanted)(const struct daemon *daemon,
						const struct port *port))
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;
	EACH_PORT(port, node)
		if (port->far && (!is_wanted || is_wanted(daemon, port)))
			json_array_append_new(rows, link_json(daemon, port));
	return true;
}

bool list_links(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, is_first_end);
}

bool list_bad_links(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, is_first_end_of_bad_link);
}

/* Each link from both of its ends, for a look at one node. */
bool list_ports(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, NULL);
}
