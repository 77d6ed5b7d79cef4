#include "ha/daemon/plan/live_fabric.h"

#include "ha/daemon/event_loop.h"
#include "ha/sm_table.h"
#include "sm/discovery/discovery.h"
#include "sm/survey/survey.h"

struct reading {
	struct umad_port *port;
	struct subnet *subnet;
	struct discovery *discovery;
	struct survey *survey;
	struct sm_table *sms;
	const char *failure;
	bool is_surveyed;
};

static void on_mad(void *context, const struct mad_packet *packet)
{
	struct reading *reading = context;
	struct smp smp;

	if (smp_decode(packet, &smp) && !sm_table_receive(reading->sms, &smp, packet->timed_out))
		smp_window_receive(subnet_window(reading->subnet), &smp, packet->timed_out);
}

static void on_adapter_lost(void *context)
{
	((struct reading *)context)->failure = "has gone";
}

static void on_surveyed(void *context)
{
	((struct reading *)context)->is_surveyed = true;
}

static void on_discovered(void *context)
{
	struct reading *reading = context;

	if (reading->survey || !discovery_is_idle(reading->discovery))
		return;
	if (!discovery_has_own_link(reading->discovery)) {
		reading->failure = "has no link, or does not answer, as with the wrong m_key";
		return;
	}
	reading->survey =
		survey_new(reading->subnet, SURVEY_PKEYS | SURVEY_LFTS, on_surveyed, reading);
	sm_table_update(reading->sms, reading->subnet, 0);
}

/* is_done looks for itself. */
static void on_sm_answered(G_GNUC_UNUSED void *context)
{
}

static void poll_input(void *context)
{
	umad_port_poll(((struct reading *)context)->port);
}

static bool is_done(void *context)
{
	const struct reading *reading = context;

	return (reading->is_surveyed && sm_table_has_results(reading->sms)) || reading->failure;
}

static unsigned count_unidentified(const struct state *state)
{
	unsigned count = 0;

	EACH_SWITCH(node, state)
		EACH_PORT(port, node)
			count += port->far ? !port->far->info.state : port->info.state > PORT_DOWN;
	return count;
}

static char *read_all(struct live_fabric *fabric, struct reading *reading, struct event_loop *loop,
		      struct dry_run_setup *setup)
{
	setup->own_guid = umad_port_guid(reading->port);
	reading->subnet = subnet_new(&(struct subnet_setup){
		setup->runtime, setup->config, setup->state, .own_guid = setup->own_guid });
	reading->discovery =
		discovery_new(reading->subnet, SMP_NORMAL,
			      &(struct discovery_events){ reading, .settled = on_discovered });
	reading->sms =
		sm_table_new(setup->runtime, setup->config, setup->own_guid, on_sm_answered, NULL);
	discovery_scan_all(reading->discovery);
	event_loop_run(loop, setup->runtime, (struct loop_hooks){ reading, poll_input, is_done });
	if (reading->survey)
		fabric->unread = survey_unread(reading->survey) + count_unidentified(setup->state);
	setup->untrusted_master = sm_table_untrusted_master(reading->sms);
	sm_table_free(reading->sms);
	g_clear_pointer(&reading->survey, survey_free);
	discovery_free(reading->discovery);
	subnet_free(reading->subnet);
	umad_port_close(reading->port);
	return reading->failure ? g_strdup_printf("the port " GUID_FORMAT " %s", setup->own_guid,
						  reading->failure)
				: NULL;
}

char *live_fabric_read(struct live_fabric *fabric, struct dry_run_setup *setup)
{
	struct event_loop *loop = event_loop_new();
	struct reading reading = { 0 };
	char *error = NULL;

	fabric->port = reading.port =
		umad_port_open(event_loop_uv(loop), setup->runtime, setup->config->guid, UMAD_READS,
			       (struct mad_receiver){ on_mad, on_adapter_lost, &reading }, &error);
	if (reading.port)
		error = read_all(fabric, &reading, loop, setup);
	event_loop_run_out(loop);
	g_clear_pointer(&fabric->port, umad_port_free);
	event_loop_free(loop);
	return error;
}
