#include "sm/sweep/topology_log.h"

#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

HISTORY_EVENT(link_down, LEVEL_WARNING, 120);
HISTORY_EVENT(link_up, LEVEL_INFO, 120);
HISTORY_EVENT(host_down, LEVEL_WARNING, 120);
HISTORY_EVENT(host_cut_off, LEVEL_WARNING, 20);
HISTORY_EVENT(host_up, LEVEL_INFO, 120);
HISTORY_EVENT(switch_down, LEVEL_WARNING, 120);
HISTORY_EVENT(switch_up, LEVEL_INFO, 120);

struct absence {
	uint64_t guid, since_us;
	uint16_t lid;
};

enum {
	LINES_PER_STEP = 128
};

struct link_change {
	struct port_id ends[2];
	char *name; /* of one that went down, whose nodes may soon be forgotten */
	bool is_folded;
};

struct topology_log {
	const struct subnet *subnet;
	GHashTable *absences; /* of the ports that have been logged as down */
	GQueue changes;	      /* that are not yet logged */
	unsigned flushed;     /* how many of those are due */
	struct timer slice;
	bool knows_fabric; /* so a link that is found has come up */
};

static void record_changes(void *context);

static void link_change_free(void *link)
{
	g_free(((struct link_change *)link)->name);
	g_free(link);
}

struct topology_log *topology_log_new(const struct subnet *subnet)
{
	struct topology_log *topology_log = g_new(struct topology_log, 1);

	*topology_log =
		(struct topology_log){ subnet, guid_table_new(g_free),
				       .knows_fabric = tree_size(subnet_state(subnet)->nodes) };
	timer_init(&topology_log->slice, subnet_runtime(subnet), record_changes, topology_log);
	return topology_log;
}

void topology_log_free(struct topology_log *topology_log)
{
	g_hash_table_unref(topology_log->absences);
	timer_stop(&topology_log->slice);
	g_queue_clear_full(&topology_log->changes, link_change_free);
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
	return true;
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

static char *link_name(const struct topology_log *topology_log, const struct port *port)
{
	return g_strdup_printf("%s to %s", name_of(topology_log, port).text,
			       name_of(topology_log, port->far).text);
}

static void add_change(struct topology_log *topology_log, const struct port *port, char *name,
		       bool is_folded)
{
	struct link_change *link = g_new(struct link_change, 1);

	*link = (struct link_change){ { port_id_of(lower_end(port)),
					port_id_of(lower_end(port)->far) },
				      .is_folded = is_folded };
	link->name = name;
	g_queue_push_tail(&topology_log->changes, link);
}

void topology_log_link_down(struct topology_log *topology_log, const struct port *port)
{
	const struct port *host = node_is_switch(port->node) ? port->far : port;

	if (node_is_switch(host->node)) {
		add_change(topology_log, port, link_name(topology_log, lower_end(port)),
			   link_quarantine(port));
	} else if (begin_absence(topology_log, host)) {
		log_record(subnet_runtime(topology_log->subnet), &host_down, !link_quarantine(host),
			   "%s went down at %s; LID %u %s", name_of(topology_log, host).text,
			   name_of(topology_log, host->far).text, host->endport->record.lid,
			   fate_of_lid(topology_log));
	}
}

static void record_down(struct topology_log *topology_log, const struct link_change *link)
{
	const struct state *state = subnet_state(topology_log->subnet);
	const struct port *one = state_port_by_id(state, link->ends[0]);
	const struct port *other = state_port_by_id(state, link->ends[1]);

	log_record(subnet_runtime(topology_log->subnet), &link_down,
		   !link->is_folded && one && other && is_in_service(topology_log, one) &&
			   is_in_service(topology_log, other),
		   "the link from %s %s", link->name,
		   one && other && one->far == other ? "went down and came back" : "is down");
}

static void record_up(struct topology_log *topology_log, const struct link_change *link)
{
	const struct port *port =
		state_port_by_id(subnet_state(topology_log->subnet), link->ends[0]);
	g_autofree char *name = port && port->far ? link_name(topology_log, port) : NULL;

	if (name)
		log_record(subnet_runtime(topology_log->subnet), &link_up, false,
			   "the link from %s is up", name);
}

static void record_changes(void *context)
{
	struct topology_log *topology_log = context;

	for (unsigned i = 0; i < LINES_PER_STEP && topology_log->flushed; i++) {
		struct link_change *link = g_queue_pop_head(&topology_log->changes);

		(link->name ? record_down : record_up)(topology_log, link);
		link_change_free(link);
		topology_log->flushed--;
	}
	if (topology_log->flushed)
		timer_start(&topology_log->slice, 0);
}

void topology_log_flush(struct topology_log *topology_log)
{
	topology_log->knows_fabric = true;
	topology_log->flushed = topology_log->changes.length;
	record_changes(topology_log);
}

void topology_log_link_up(struct topology_log *topology_log, const struct port *port)
{
	bool joins_switches = node_is_switch(port->node) && far_switch(port);

	if (joins_switches && is_in_service(topology_log, port) &&
	    is_in_service(topology_log, port->far) && !link_quarantine(port)) {
		g_autofree char *name = link_name(topology_log, lower_end(port));

		log_emit(subnet_runtime(topology_log->subnet), &link_up, "the link from %s is up",
			 name);
	} else if (topology_log->knows_fabric ? joins_switches : port->info.state != PORT_ACTIVE) {
		/* Later a host has a line of its own. Its name has yet to be read. */
		add_change(topology_log, port, NULL, true);
	}
}

void topology_log_port_unreachable(struct topology_log *topology_log, const struct port *port)
{
	if (begin_absence(topology_log, port))
		log_record(subnet_runtime(topology_log->subnet),
			   port->number ? &host_cut_off : &switch_down, !link_quarantine(port),
			   "%s %s; LID %u %s", name_of(topology_log, port).text,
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
	log_record(runtime, port->number ? &host_up : &switch_up, !link_quarantine(port), "%s",
		   text->str);
	g_hash_table_remove(topology_log->absences, &port->guid);
}
