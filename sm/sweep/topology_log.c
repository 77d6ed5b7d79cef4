#include "sm/sweep/topology_log.h"

#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

LOG_EVENT(link_down, LEVEL_WARNING, 120);
LOG_EVENT(link_up, LEVEL_INFO, 120);
LOG_EVENT(host_down, LEVEL_WARNING, 120);
LOG_EVENT(host_cut_off, LEVEL_WARNING, 20);
LOG_EVENT(host_up, LEVEL_INFO, 120);
LOG_EVENT(switch_down, LEVEL_WARNING, 120);
LOG_EVENT(switch_up, LEVEL_INFO, 120);

struct absence {
	uint64_t guid, since_us;
	uint16_t lid;
};

struct down_link {
	struct port_id ends[2];
};

struct topology_log {
	const struct subnet *subnet;
	GHashTable *absences; /* of the ports that have been logged as down */
	GArray *down_links;   /* between switches, and not yet logged */
};

struct topology_log *topology_log_new(const struct subnet *subnet)
{
	struct topology_log *topology_log = g_new(struct topology_log, 1);

	*topology_log =
		(struct topology_log){ subnet, guid_table_new(g_free),
				       g_array_new(FALSE, FALSE, sizeof(struct down_link)) };
	return topology_log;
}

void topology_log_free(struct topology_log *topology_log)
{
	g_hash_table_unref(topology_log->absences);
	g_array_unref(topology_log->down_links);
	g_free(topology_log);
}

static struct name name_of(const struct topology_log *topology_log, const struct port *port)
{
	return port_name(subnet_config(topology_log->subnet), port);
}

static bool is_in_service(const struct topology_log *topology_log, const struct port *port)
{
	const struct endport *endport = management_port(port)->endport;

	return endport && endport->record.in_service &&
	       !g_hash_table_contains(topology_log->absences, &endport->record.guid);
}

/* Returns whether that is news. */
static bool begin_absence(struct topology_log *topology_log, const struct port *port)
{
	if (!is_in_service(topology_log, port))
		return false;

	struct absence *absence = g_new(struct absence, 1);

	*absence =
		(struct absence){ port->guid, runtime_now_us(subnet_runtime(topology_log->subnet)),
				  port->endport->record.lid };
	g_hash_table_insert(topology_log->absences, &absence->guid, absence);
	return !link_quarantine(port);
}

/* An observer cannot say what the master does with it. */
static const char *fate_of_lid(const struct topology_log *topology_log)
{
	return subnet_observes(topology_log->subnet) ? "is out of use" : "stays reserved for it";
}

static const struct port *lower_end(const struct port *port)
{
	return port->node->record.guid <= port->far->node->record.guid ? port : port->far;
}

void topology_log_link_down(struct topology_log *topology_log, const struct port *port)
{
	const struct port *host = node_is_switch(port->node) ? port->far : port;
	struct down_link link = { { port_id_of(lower_end(port)),
				    port_id_of(lower_end(port)->far) } };

	if (node_is_switch(host->node)) {
		if (!link_quarantine(port))
			g_array_append_val(topology_log->down_links, link);
	} else if (begin_absence(topology_log, host)) {
		log_emit(subnet_runtime(topology_log->subnet), &host_down,
			 "%s went down at %s; LID %u %s", name_of(topology_log, host).text,
			 name_of(topology_log, host->far).text, host->endport->record.lid,
			 fate_of_lid(topology_log));
	}
}

void topology_log_flush(struct topology_log *topology_log)
{
	const struct state *state = subnet_state(topology_log->subnet);

	for (unsigned i = 0; i < topology_log->down_links->len; i++) {
		const struct port_id *ends =
			g_array_index(topology_log->down_links, struct down_link, i).ends;
		const struct port *one = state_port_by_id(state, ends[0]);
		const struct port *other = state_port_by_id(state, ends[1]);

		if (one && other && is_in_service(topology_log, one) &&
		    is_in_service(topology_log, other))
			log_emit(subnet_runtime(topology_log->subnet), &link_down,
				 "the link from %s to %s %s", name_of(topology_log, one).text,
				 name_of(topology_log, other).text,
				 one->far == other ? "went down and came back" : "is down");
	}
	g_array_set_size(topology_log->down_links, 0);
}

void topology_log_link_up(struct topology_log *topology_log, const struct port *port)
{
	if (node_is_switch(port->node) && far_switch(port) && is_in_service(topology_log, port) &&
	    is_in_service(topology_log, port->far) && !link_quarantine(port))
		log_emit(subnet_runtime(topology_log->subnet), &link_up,
			 "the link from %s to %s is up",
			 name_of(topology_log, lower_end(port)).text,
			 name_of(topology_log, lower_end(port)->far).text);
}

void topology_log_port_unreachable(struct topology_log *topology_log, const struct port *port)
{
	if (begin_absence(topology_log, port))
		log_emit(subnet_runtime(topology_log->subnet),
			 port->number ? &host_cut_off : &switch_down, "%s %s; LID %u %s",
			 name_of(topology_log, port).text,
			 port->number ? "is cut off" : "is off, or cut off",
			 port->endport->record.lid, fate_of_lid(topology_log));
}

void topology_log_port_reset(struct topology_log *topology_log, const struct port *port)
{
	if (port->number)
		topology_log_link_down(topology_log, port);
	else if (begin_absence(topology_log, port))
		log_emit(subnet_runtime(topology_log->subnet), &switch_down, "%s has restarted",
			 name_of(topology_log, port).text);
}

void topology_log_port_in_service(struct topology_log *topology_log, const struct port *port,
				  bool is_news)
{
	struct runtime *runtime = subnet_runtime(topology_log->subnet);
	const struct absence *absence = g_hash_table_lookup(topology_log->absences, &port->guid);

	if (!absence && !is_news)
		return;

	g_autoptr(GString) text = g_string_new(name_of(topology_log, port).text);

	g_string_append(text, absence ? " is back" : " has joined");
	if (port->far)
		g_string_append_printf(text, " at %s", name_of(topology_log, port->far).text);
	if (absence)
		g_string_append_printf(text, " after %.1f s",
				       (double)(runtime_now_us(runtime) - absence->since_us) /
					       US_PER_S);
	g_string_append_printf(text, ", with LID %u%s", port->info.lid,
			       absence && absence->lid == port->info.lid ? " as before" : "");
	if (!link_quarantine(port))
		log_emit(runtime, port->number ? &host_up : &switch_up, "%s", text->str);
	g_hash_table_remove(topology_log->absences, &port->guid);
}
