#include "ha/drill/path_probe.h"

#include "ha/drill/sa_client.h"
#include "sm/fabric/subnet.h"
#include "sm/sa/path.h"

/* The interval follows the quickest answer so far, so that a drill cannot swamp a slow SA. */
#define MIN_INTERVAL_MS 5
#define MAX_INTERVAL_MS 100
#define ROUND_TRIPS_PER_INTERVAL 2
#define PORT_TIMEOUT_MS 250

struct path_probe {
	struct drill_env *env;
	struct smp_window *window;
	struct timer tick;
	unsigned interval_ms;
	struct smp_route own_port;
	uint8_t own_number;
	bool is_reading_port;
	uint16_t sm_lid;
	uint64_t answered_sent_us, answered_at_us;
};

static void note_gap(struct path_probe *probe)
{
	struct drill_report *report = &probe->env->report;
	uint64_t now_us = runtime_now_us(probe->env->runtime);

	if (probe->answered_at_us)
		report->longest_gap_us =
			MAX(report->longest_gap_us, now_us - probe->answered_at_us);
	probe->answered_at_us = now_us;
}

static void set_interval(struct path_probe *probe, unsigned interval_ms)
{
	probe->interval_ms = MAX(interval_ms, MIN_INTERVAL_MS);
	timer_start_within(&probe->tick, probe->interval_ms * US_PER_MS);
}

static void on_answer(const struct sa_get *get, int status)
{
	struct path_probe *probe = get->context;
	uint64_t sent_us = get->mad.sent_us;

	probe->env->report.queries++;
	if (status) {
		probe->env->report.failed_queries++;
		return;
	}
	probe->answered_sent_us = MAX(probe->answered_sent_us, sent_us);
	note_gap(probe);
	set_interval(probe,
		     MIN(probe->interval_ms,
			 ROUND_TRIPS_PER_INTERVAL * (probe->answered_at_us - sent_us) / US_PER_MS));
}

static void ask(struct path_probe *probe)
{
	struct drill_env *env = probe->env;
	const struct gid self = { env->config->subnet_prefix, env->report.from_guid };
	struct sa_get get = {
		/* A lost query times out before the limit on outstanding ones is reached. */
		.mad.timeout_ms = probe->interval_ms * (SA_CLIENT_OUTSTANDING_MAX - 1),
		.sm_lid = probe->sm_lid,
		.attribute = SA_PATH_RECORD,
		.components = PATH_DGID | PATH_SGID,
		.done = on_answer,
		.context = probe,
	};

	wire_encode(&sa_path_record_layout, &(struct sa_path_record){ .dgid = self, .sgid = self },
		    get.record);
	if (lid_is_unicast(probe->sm_lid) &&
	    env->sa_client.outstanding.length < SA_CLIENT_OUTSTANDING_MAX)
		sa_client_send(env, &get);
}

static void on_port_read(void *context, const struct smp_result *result)
{
	struct path_probe *probe = context;
	struct port_info info;

	probe->is_reading_port = false;
	if (result->error)
		return;
	wire_decode(&port_info_layout, result->data, &info);
	probe->sm_lid = info.sm_lid;
	ask(probe);
}

static void on_tick(void *context)
{
	struct path_probe *probe = context;

	timer_start(&probe->tick, probe->interval_ms * US_PER_MS);
	if (probe->is_reading_port) {
		ask(probe);
		return;
	}
	probe->is_reading_port = true;
	smp_send(probe->window, &(struct smp_request){ .attribute = SMP_PORT_INFO,
						       .modifier = probe->own_number,
						       .fixed_route = &probe->own_port,
						       .done = on_port_read,
						       .context = probe });
}

struct path_probe *path_probe_new(struct drill_env *env)
{
	const struct state *state = twin_state(env->twin);
	const struct port *own = state_port_by_guid(state, env->report.from_guid);
	struct path_probe *probe = g_new(struct path_probe, 1);

	*probe = (struct path_probe){
		.env = env,
		.window = smp_window_new(&(struct smp_window_setup){
			env->runtime, .limits = { 1, 1, PORT_TIMEOUT_MS, 0 } }),
		.own_port.m_key = m_key_to_try(env->config, state, own, 0),
		.own_number = own ? own->number : 0,
	};
	timer_init(&probe->tick, env->runtime, on_tick, probe);
	set_interval(probe, MAX_INTERVAL_MS);
	timer_start(&probe->tick, 0);
	return probe;
}

void path_probe_free(struct path_probe *probe)
{
	note_gap(probe);
	timer_stop(&probe->tick);
	mad_client_clear(&probe->env->sa_client);
	smp_window_free(probe->window);
	g_free(probe);
}

uint64_t path_probe_answered_us(const struct path_probe *probe)
{
	return probe->answered_sent_us;
}

bool path_probe_receive_smp(struct path_probe *probe, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(probe->window, smp, timed_out);
}
