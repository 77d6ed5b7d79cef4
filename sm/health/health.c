#include "sm/health/health.h"

#include "sm/base/log.h"
#include "sm/health/link_test.h"
#include "sm/health/quarantine.h"
#include "sm/model/diagnosis.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"
#include "sm/model/route.h"

LOG_EVENT(link_errors, LEVEL_WARNING, 12);
LOG_EVENT(link_error_trap, LEVEL_WARNING, 12);
LOG_EVENT(relay_errors, LEVEL_INFO, 2);

enum {
	ERROR_TRAP_LIMIT = 3,
	TRAP_PORT_OFFSET = 4, /* in the details of traps 129 to 131 */
};

struct health {
	struct subnet *subnet;
	void (*routes_affected)(void *context, bool link_returns);
	void *context;
	struct link_test *link_test;
	struct quarantine *quarantine;
	struct error_counters *counters;
	GTree *explained; /* ports whose relay errors have had their line in the log */
};

char *port_errors_text(const struct port_errors *errors)
{
	GString *text = g_string_new(NULL);

	for (enum port_counter i = 0; errors && i < PORT_COUNTER_COUNT; i++) {
		const char *comma = text->len ? ", " : "";

		if (errors->total[i] == port_counter_max(i))
			g_string_append_printf(text, "%s%s full", comma, port_counter_name(i));
		else if (errors->per_minute[i] > 0)
			g_string_append_printf(text, "%s%s %.*f/min", comma, port_counter_name(i),
					       errors->per_minute[i] < 1, errors->per_minute[i]);
	}
	return g_string_free(text, !text->len);
}

static void explain_relay_errors(struct health *health, const struct port *port)
{
	const struct subnet *subnet = health->subnet;
	struct port_id id = port_id_of(port);

	if (g_tree_lookup(health->explained, &id))
		return;
	port_set_add(health->explained, id);

	g_autofree char *causes =
		relay_error_causes(subnet_config(subnet), subnet_state(subnet), port);

	log_emit(subnet_runtime(subnet), &relay_errors,
		 "%s counts PortRcvSwitchRelayErrors, because of %s",
		 port_name(subnet_config(subnet), port).text, causes);
}

static void on_counters_changed(void *context, const struct port *port,
				const struct port_errors *errors)
{
	struct health *health = context;
	const struct config *config = subnet_config(health->subnet);
	unsigned total = 0;
	float rate = 0;

	for (enum port_counter i = 0; i < PORT_COUNTER_COUNT; i++) {
		if (is_link_fault(i)) {
			total += errors->total[i];
			rate += errors->per_minute[i];
		}
	}
	if (errors->per_minute[COUNT_RELAY_ERRORS] > 0)
		explain_relay_errors(health, port);
	/* The master brings a link back before an observer reads its ports again. */
	if (subnet_observes(health->subnet) && port->far && port_is_first_end(port))
		for (unsigned i = 0; i < errors->link_falls; i++)
			health_link_went_down(health, port, true);
	/* A first reading may hold years of errors, and a link that goes down corrupts packets. */
	if (errors->has_rates && !errors->per_minute[COUNT_LINK_DOWNED]) {
		if (!rate && !errors->per_minute[COUNT_SYMBOL_ERRORS])
			return;

		g_autofree char *text = port_errors_text(errors);

		if (!link_quarantine(port))
			log_emit(subnet_runtime(health->subnet), &link_errors,
				 "%s counts errors: %s", port_name(config, port).text, text);
		if (rate &&
		    (link_quarantine(port) || (config->link_error_limit &&
					       errors->recent_faults >= config->link_error_limit)))
			quarantine_impose(health->quarantine, port, QUARANTINE_ERRORS);
	}
	if (total && !link_quarantine(port))
		link_test_port(health->link_test, port);
}

static void test_route(struct health *health, const struct port *from, const struct port *to)
{
	struct route route;

	if (route_trace(from, to, state_lid_of(subnet_state(health->subnet), to->endport),
			&route) != ROUTE_ARRIVES)
		return;
	for (unsigned i = 0; i < route.links; i++)
		if (!link_quarantine(route.exits[i]))
			link_test_port(health->link_test, route.exits[i]);
}

/* PortCounters queries are LID-routed, and so cross links that no directed-route SMP does. */
static void on_query_lost(void *context, const struct port *port)
{
	struct health *health = context;
	const struct port *own = subnet_own_port(health->subnet);

	if (!own || !own->endport)
		return;
	test_route(health, own, port);
	test_route(health, port, own);
}

void health_trap(struct health *health, const struct notice *notice, const struct port *issuer)
{
	static const char *const meanings[] = { "physical errors", "buffer overruns",
						"that flow control has stopped" };
	const struct subnet *subnet = health->subnet;
	unsigned index = notice->trap_number - TRAP_LINK_INTEGRITY;
	const struct port *port =
		issuer->number ? issuer
			       : state_port(subnet_state(subnet), issuer->node->record.guid,
					    notice->details[TRAP_PORT_OFFSET]);

	if (!notice->is_generic || index >= G_N_ELEMENTS(meanings) || !port || !port->far)
		return;
	if (!link_quarantine(port)) {
		log_emit(subnet_runtime(subnet), &link_error_trap, "%s reports %s",
			 port_name(subnet_config(subnet), port).text, meanings[index]);
		link_test_port(health->link_test, port);
	}
	quarantine_count_event(health->quarantine, port, QUARANTINE_ERRORS,
			       subnet_config(subnet)->link_error_limit ? ERROR_TRAP_LIMIT : 0);
}

void health_smp_lost(struct health *health, const struct dr_path *path)
{
	link_test_route(health->link_test, path);
}

void health_link_went_down(struct health *health, const struct port *port, bool is_flap)
{
	link_test_link_went_down(health->link_test, port);
	if (is_flap)
		quarantine_count_event(health->quarantine, port, QUARANTINE_FLAPPING,
				       subnet_config(health->subnet)->link_flap_limit);
}

bool health_receive_probe(struct health *health, const struct smp *smp, bool timed_out)
{
	return link_test_receive(health->link_test, smp, timed_out);
}

void health_receive_counters(struct health *health, const struct mad_packet *packet)
{
	error_counters_receive(health->counters, packet);
}

bool health_release(struct health *health, uint64_t node_guid, unsigned number)
{
	const struct state *state = subnet_state(health->subnet);
	const struct port *port = state_port(state, node_guid, number);
	const struct quarantine_record *near = state_quarantine(state, node_guid, number);
	const struct quarantine_record *far = port && port->far ? port->far->quarantine : NULL;

	if (near)
		quarantine_clear(health->quarantine, near);
	if (far && far != near)
		quarantine_clear(health->quarantine, far);
	return near || far;
}

unsigned health_release_all(struct health *health)
{
	unsigned count = 0;

	for (GTreeNode *first;
	     (first = g_tree_node_first(subnet_state(health->subnet)->quarantines));) {
		const struct quarantine_record *record = g_tree_node_value(first);

		count += record->in_force;
		quarantine_clear(health->quarantine, record);
	}
	return count;
}

uint64_t health_hold_down_left_us(const struct health *health,
				  const struct quarantine_record *record)
{
	return quarantine_left_us(health->quarantine, record);
}

const struct port_errors *health_port_errors(const struct health *health, const struct port *port)
{
	return error_counters_of(health->counters, port);
}

static void on_lossy_link(void *context, const struct port *port)
{
	quarantine_impose(((struct health *)context)->quarantine, port, QUARANTINE_LOSSY);
}

static void on_test_due(void *context, const struct port *port)
{
	link_test_port(((struct health *)context)->link_test, port);
}

static bool has_full_counter(void *context, const struct port *port)
{
	const struct health *health = context;
	const struct config *config = subnet_config(health->subnet);
	const struct port_errors *errors = error_counters_of(health->counters, port);

	if (!errors || !config->link_error_limit || !config->link_counter_interval_s)
		return false;
	for (enum port_counter i = 0; i < PORT_COUNTER_COUNT; i++)
		if (is_link_fault(i) && errors->total[i] == port_counter_max(i))
			return true;
	return false;
}

static bool counters_were_read(void *context, uint64_t since_us)
{
	return error_counters_were_read_since(((const struct health *)context)->counters, since_us);
}

static void on_quarantine_changing(void *context, bool is_release)
{
	struct health *health = context;

	if (health->routes_affected)
		health->routes_affected(health->context, is_release);
}

struct health *health_new(struct subnet *subnet,
			  void (*routes_affected)(void *context, bool link_returns), void *context)
{
	struct health *health = g_new(struct health, 1);

	*health = (struct health){
		.subnet = subnet,
		.routes_affected = routes_affected,
		.context = context,
		.link_test = link_test_new(subnet, on_lossy_link, health),
		.quarantine = quarantine_new(
			subnet,
			&(struct quarantine_events){ health, on_quarantine_changing, on_test_due,
						     has_full_counter, counters_were_read }),
		.counters = error_counters_new(
			subnet,
			&(struct counter_events){ health, on_counters_changed, on_query_lost }),
		.explained = port_set_new(),
	};
	return health;
}

void health_free(struct health *health)
{
	g_tree_unref(health->explained);
	error_counters_free(health->counters);
	quarantine_free(health->quarantine);
	link_test_free(health->link_test);
	g_free(health);
}

void health_config_changed(struct health *health)
{
	link_test_config_changed(health->link_test);
	error_counters_config_changed(health->counters);
}
