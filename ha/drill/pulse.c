#include "ha/drill/pulse.h"

#include "ha/drill/sa_client.h"
#include "sm/fabric/subnet.h"
#include "sm/sa/path.h"

/* The beat follows the quickest answer so far, so that a drill cannot swamp a slow SA. */
#define QUICKEST_BEAT_MS 5
#define SLOWEST_BEAT_MS 100
#define BEAT_PER_ROUND_TRIP 2
#define PORT_TIMEOUT_MS 250

struct pulse {
	struct scene *scene;
	struct smp_window *window;
	struct timer beat;
	unsigned beat_ms;
	struct smp_route own_port;
	uint8_t own_number;
	bool is_reading_port;
	uint16_t sm_lid;
	uint64_t proven_us, answered_at_us;
};

static void note_gap(struct pulse *pulse)
{
	struct drill_report *report = &pulse->scene->report;
	uint64_t now_us = runtime_now_us(pulse->scene->runtime);

	if (pulse->answered_at_us)
		report->longest_gap_us =
			MAX(report->longest_gap_us, now_us - pulse->answered_at_us);
	pulse->answered_at_us = now_us;
}

static void set_beat(struct pulse *pulse, unsigned beat_ms)
{
	pulse->beat_ms = MAX(beat_ms, QUICKEST_BEAT_MS);
	timer_start_within(&pulse->beat, pulse->beat_ms * US_PER_MS);
}

static void on_answer(const struct sa_get *get, int status)
{
	struct pulse *pulse = get->context;
	uint64_t sent_us = get->mad.sent_us;

	pulse->scene->report.queries++;
	if (status) {
		pulse->scene->report.failed_queries++;
		return;
	}
	pulse->proven_us = MAX(pulse->proven_us, sent_us);
	note_gap(pulse);
	set_beat(pulse, MIN(pulse->beat_ms,
			    BEAT_PER_ROUND_TRIP * (pulse->answered_at_us - sent_us) / US_PER_MS));
}

static void ask(struct pulse *pulse)
{
	struct scene *scene = pulse->scene;
	const struct gid self = { scene->config->subnet_prefix, scene->report.from_guid };
	struct sa_get get = {
		/* A query that is lost must have made room before the next is due. */
		.mad.timeout_ms = pulse->beat_ms * (SA_CLIENT_OUTSTANDING_MAX - 1),
		.sm_lid = pulse->sm_lid,
		.attribute = SA_PATH_RECORD,
		.components = PATH_DGID | PATH_SGID,
		.done = on_answer,
		.context = pulse,
	};

	wire_encode(&sa_path_record_layout, &(struct sa_path_record){ .dgid = self, .sgid = self },
		    get.record);
	if (lid_is_unicast(pulse->sm_lid) &&
	    scene->sa_client.outstanding.length < SA_CLIENT_OUTSTANDING_MAX)
		sa_client_send(scene, &get);
}

static void on_port_read(void *context, const struct smp_result *result)
{
	struct pulse *pulse = context;
	struct port_info info;

	pulse->is_reading_port = false;
	if (result->error)
		return;
	wire_decode(&port_info_layout, result->data, &info);
	pulse->sm_lid = info.sm_lid;
	ask(pulse);
}

static void on_beat(void *context)
{
	struct pulse *pulse = context;

	timer_start(&pulse->beat, pulse->beat_ms * US_PER_MS);
	if (pulse->is_reading_port) {
		ask(pulse);
		return;
	}
	pulse->is_reading_port = true;
	smp_send(pulse->window, &(struct smp_request){ .attribute = SMP_PORT_INFO,
						       .modifier = pulse->own_number,
						       .fixed_route = &pulse->own_port,
						       .done = on_port_read,
						       .context = pulse });
}

struct pulse *pulse_new(struct scene *scene)
{
	const struct state *state = twin_state(scene->twin);
	const struct port *own = state_port_by_guid(state, scene->report.from_guid);
	struct pulse *pulse = g_new(struct pulse, 1);

	*pulse = (struct pulse){
		.scene = scene,
		.window = smp_window_new(&(struct smp_window_setup){
			scene->runtime, .limits = { 1, 1, PORT_TIMEOUT_MS, 0 } }),
		.own_port.m_key = m_key_to_try(scene->config, state, own, 0),
		.own_number = own ? own->number : 0,
	};
	timer_init(&pulse->beat, scene->runtime, on_beat, pulse);
	set_beat(pulse, SLOWEST_BEAT_MS);
	timer_start(&pulse->beat, 0);
	return pulse;
}

void pulse_free(struct pulse *pulse)
{
	note_gap(pulse);
	timer_stop(&pulse->beat);
	mad_client_clear(&pulse->scene->sa_client);
	smp_window_free(pulse->window);
	g_free(pulse);
}

uint64_t pulse_proven_us(const struct pulse *pulse)
{
	return pulse->proven_us;
}

bool pulse_receive_smp(struct pulse *pulse, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(pulse->window, smp, timed_out);
}
