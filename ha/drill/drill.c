#include "ha/drill/drill.h"

#include "ha/drill/census.h"
#include "ha/drill/inquiry.h"
#include "ha/drill/pulse.h"
#include "ha/drill/sa_client.h"
#include "ha/drill/witness.h"

#include <assert.h>
#include <string.h>

#define LOOK_EVERY_US (2 * US_PER_MS)
/* For the trees to follow the joins and leaves that came too early to be witnessed. */
#define LEAD_IN_US (200 * US_PER_MS)
/* The queries go on for this long, however soon the pair is ready again. */
#define LEAST_WATCH_US (250 * US_PER_MS)
/* For the standby to take over, and for its testimony. */
#define PEER_PATIENCE_US (10 * US_PER_S)
/* For the hosts to move, and the old master to be a current standby. */
#define REJOIN_PATIENCE_US (60 * US_PER_S)
/* IPoIB gives a path query up after this long. */
#define HOST_PATIENCE_US US_PER_S

struct drill {
	struct scene scene;
	struct drill_setup setup;
	struct timer look;
	uint64_t phase_began_us, failed_over_us;
	char *handover_failure;
	char *unreadiness; /* fails the drill, but the fabric is read first to say more */

	struct census *census;
	struct inquiry *inquiry;
	struct pulse *pulse;

	GArray *witnessed;   /* marks, on either head; NULL between drills */
	GHashTable *excuses; /* the marks of both heads, during the hearing */
	unsigned own_heard, others_heard;
	bool has_heard_other;
};

uint64_t drill_absence_us(const struct config *config)
{
	return 3 * US_PER_MS * config->ha_dead_after_ms + US_PER_S / 2;
}

static uint64_t since_us(const struct drill *drill, uint64_t then_us)
{
	return runtime_now_us(drill->scene.runtime) - then_us;
}

static void enter(struct drill *drill, enum drill_phase phase)
{
	drill->scene.report.phase = phase;
	drill->phase_began_us = runtime_now_us(drill->scene.runtime);
	drill->setup.progressed(drill->setup.context);
}

static void put_away(struct drill *drill)
{
	timer_stop(&drill->look);
	mad_client_clear(&drill->scene.sa_client);
	g_clear_pointer(&drill->census, census_free);
	g_clear_pointer(&drill->inquiry, inquiry_free);
	g_clear_pointer(&drill->pulse, pulse_free);
	g_clear_pointer(&drill->excuses, g_hash_table_unref);
	g_clear_pointer(&drill->unreadiness, g_free);
	drill_witness(drill, false);
}

/* Takes the reason. */
static void conclude(struct drill *drill, enum drill_verdict verdict, char *reason)
{
	put_away(drill);
	drill->scene.report.verdict = verdict;
	drill->scene.report.reason = reason;
	drill->setup.progressed(drill->setup.context);
}

void drill_give_up(struct drill *drill, const char *reason)
{
	if (drill_is_running(drill))
		conclude(drill,
			 drill->scene.report.phase < DRILL_FAILING_OVER ? DRILL_REFUSED
									: DRILL_FAILED,
			 g_strdup(reason));
}

static const char *find_obstacle(const struct drill *drill, const struct twin_status *status)
{
	if (status->not_ready)
		return status->not_ready;
	if (status->self.role != SM_MASTER)
		return "mastership has just moved";
	if (drill->scene.config->ha_preempt)
		return "ha_preempt would take mastership straight back";
	return NULL;
}

static void on_handed_over(void *context, const char *failure)
{
	struct drill *drill = context;

	g_free(drill->handover_failure);
	drill->handover_failure =
		failure ? g_strconcat("the handover failed: ", failure, NULL) : NULL;
}

static void fail_over(struct drill *drill)
{
	const struct scene *scene = &drill->scene;

	g_clear_pointer(&drill->handover_failure, g_free);
	enter(drill, DRILL_FAILING_OVER);
	drill->failed_over_us = drill->phase_began_us;
	if (scene->report.order.mode == DRILL_HANDOVER)
		twin_hand_over(scene->twin, on_handed_over, drill);
	else
		twin_inject_fault(scene->twin,
				  scene->report.order.mode == DRILL_CRASH ? INJECT_CRASH
									  : INJECT_HANG,
				  drill_absence_us(scene->config));
}

/* Each phase is a function that is called until it has moved the drill on. */

static void await_fabric_recorded(struct drill *drill,
				  G_GNUC_UNUSED const struct twin_status *status)
{
	if (!drill->census && since_us(drill, drill->phase_began_us) >= LEAD_IN_US)
		drill->census = census_new(&drill->scene);
	if (!drill->census || !census_is_idle(drill->census))
		return;
	drill->inquiry = inquiry_new(&drill->scene);
	enter(drill, DRILL_RECORDING_SA);
}

static void await_sa_recorded(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!inquiry_is_idle(drill->inquiry))
		return;
	drill->pulse = pulse_new(&drill->scene);
	enter(drill, DRILL_FIRST_QUERY);
}

static void await_first_answer(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!pulse_proven_us(drill->pulse)) {
		if (since_us(drill, drill->phase_began_us) > 5 * HOST_PATIENCE_US)
			drill_give_up(drill, "the SA does not answer a path query even now");
	} else if (drill->scene.report.order.is_dry_run) {
		conclude(drill, DRILL_READY, NULL);
	} else {
		fail_over(drill);
	}
}

static bool has_failed_over(const struct twin_status *status)
{
	return status->self.role != SM_MASTER && status->peer_is_heard &&
	       status->peer.role == SM_MASTER;
}

static void await_new_master(struct drill *drill, const struct twin_status *status)
{
	if (drill->handover_failure)
		drill_give_up(drill, drill->handover_failure);
	else if (has_failed_over(status))
		enter(drill, DRILL_REJOINING);
	else if (since_us(drill, drill->failed_over_us) >
		 drill_absence_us(drill->scene.config) + PEER_PATIENCE_US)
		drill_give_up(drill, status->peer_is_heard ? "the standby did not take over"
							   : "the other twin is no longer heard");
}

static void await_standby(struct drill *drill, const struct twin_status *status)
{
	struct drill_report *report = &drill->scene.report;
	uint64_t waited_us = since_us(drill, drill->failed_over_us);

	if (status->self.role == SM_MASTER) {
		drill_give_up(drill, "mastership has come back to the old master");
		return;
	}
	if (!status->not_ready && !report->ready_after_us)
		report->ready_after_us = waited_us;
	if (waited_us > REJOIN_PATIENCE_US && !report->ready_after_us)
		drill->unreadiness =
			g_strconcat("the pair is not ready again: ", status->not_ready, NULL);
	else if (waited_us > REJOIN_PATIENCE_US &&
		 pulse_proven_us(drill->pulse) < drill->phase_began_us)
		drill->unreadiness = g_strdup("the new master's SA does not answer");
	else if (!report->ready_after_us || waited_us < LEAST_WATCH_US ||
		 pulse_proven_us(drill->pulse) < drill->phase_began_us)
		return;
	g_clear_pointer(&drill->pulse, pulse_free);
	inquiry_verify(drill->inquiry);
	enter(drill, DRILL_VERIFYING_SA);
}

static void await_sa_verified(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!inquiry_is_idle(drill->inquiry))
		return;
	census_verify(drill->census);
	enter(drill, DRILL_VERIFYING_FABRIC);
}

/* NULL for a pass. */
static char *find_failure(const struct drill *drill)
{
	const struct scene *scene = &drill->scene;
	const struct drill_report *report = &scene->report;
	uint64_t faults = 0, allowed_us = HOST_PATIENCE_US;

	for (unsigned subject = 0; subject < DRILL_SUBJECTS; subject++)
		faults += report->tallies[subject].faults;
	if (report->order.mode == DRILL_HANG)
		allowed_us += scene->config->ha_dead_after_ms * US_PER_MS;
	if (faults > 1)
		return g_strdup_printf("%s (and %" PRIu64 " more)",
				       (char *)report->faults->pdata[0], faults - 1);
	if (faults)
		return g_strdup(report->faults->pdata[0]);
	if (drill->unreadiness)
		return g_strdup(drill->unreadiness);
	if (report->longest_gap_us > allowed_us)
		return g_strdup_printf("the SA was silent for %" PRIu64 " ms; %" PRIu64
				       " are allowed",
				       report->longest_gap_us / US_PER_MS, allowed_us / US_PER_MS);
	return NULL;
}

static void judge(struct drill *drill)
{
	char *failure = find_failure(drill);

	conclude(drill, failure ? DRILL_FAILED : DRILL_PASSED, failure);
}

static void await_fabric_verified(struct drill *drill,
				  G_GNUC_UNUSED const struct twin_status *status)
{
	if (!census_is_idle(drill->census))
		return;
	if (!drill->scene.report.suspects.length) {
		judge(drill);
		return;
	}
	drill->excuses = g_hash_table_new(NULL, NULL);
	drill->own_heard = drill->others_heard = 0;
	drill->has_heard_other = false;
	enter(drill, DRILL_HEARING);
	drill->setup.call_witness(drill->setup.context, 0);
}

/* Returns whether the page was the last. */
static bool admit(struct drill *drill, const struct testimony *page, unsigned *heard)
{
	for (unsigned i = 0; i < page->count; i++)
		g_hash_table_add(drill->excuses, GUINT_TO_POINTER(page->marks[i]));
	*heard += page->count;
	return page->count < TESTIMONY_MARKS;
}

static void await_hearing(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	struct testimony own;

	drill_testimony(drill, drill->own_heard, &own);
	if (!admit(drill, &own, &drill->own_heard) ||
	    (!drill->has_heard_other && since_us(drill, drill->phase_began_us) < PEER_PATIENCE_US))
		return;
	drill_report_settle(&drill->scene.report, drill->excuses, TESTIMONY_MARKS);
	if (!drill->scene.report.suspects.length)
		judge(drill);
}

static void look(void *context)
{
	static void (*const phases[])(struct drill * drill, const struct twin_status *status) = {
		[DRILL_RECORDING_FABRIC] = await_fabric_recorded,
		[DRILL_RECORDING_SA] = await_sa_recorded,
		[DRILL_FIRST_QUERY] = await_first_answer,
		[DRILL_FAILING_OVER] = await_new_master,
		[DRILL_REJOINING] = await_standby,
		[DRILL_VERIFYING_SA] = await_sa_verified,
		[DRILL_VERIFYING_FABRIC] = await_fabric_verified,
		[DRILL_HEARING] = await_hearing,
	};
	struct drill *drill = context;
	enum drill_phase phase = drill->scene.report.phase;
	struct twin_status status;

	twin_get_status(drill->scene.twin, &status);
	timer_start(&drill->look, LOOK_EVERY_US);
	if (phase < DRILL_FAILING_OVER && find_obstacle(drill, &status))
		drill_give_up(drill, find_obstacle(drill, &status));
	else if (drill->inquiry && inquiry_met_silence(drill->inquiry))
		drill_give_up(drill, "the SA does not answer for its records");
	else
		phases[phase](drill, &status);
}

void drill_start(struct drill *drill, struct drill_order order)
{
	struct drill_report *report = &drill->scene.report;
	struct twin_status status;

	assert(!drill_is_running(drill));
	twin_get_status(drill->scene.twin, &status);
	drill_report_clear(report);
	drill_report_init(report, order);
	report->from_guid = status.self.guid;
	report->to_guid = status.peer.guid;
	if (find_obstacle(drill, &status)) {
		conclude(drill, DRILL_REFUSED, g_strdup(find_obstacle(drill, &status)));
		return;
	}
	memset(drill->scene.group_marks, 0, sizeof drill->scene.group_marks);
	drill_witness(drill, false);
	drill_witness(drill, true);
	timer_start(&drill->look, 0);
	enter(drill, DRILL_RECORDING_FABRIC);
}

static bool receive_smp(struct drill *drill, const struct mad_header *header,
			const struct mad_packet *packet)
{
	struct smp smp = { .header = *header };

	if (!packet->timed_out && packet->length < MAD_SIZE)
		return false;
	if (!packet->timed_out)
		wire_decode(&smp_layout, packet->bytes, &smp);
	return (drill->census && census_receive(drill->census, &smp, packet->timed_out)) ||
	       (drill->pulse && pulse_receive_smp(drill->pulse, &smp, packet->timed_out));
}

bool drill_receive_mad(struct drill *drill, const struct mad_packet *packet)
{
	struct mad_header header;

	if (drill->witnessed)
		witness_mad(drill->witnessed, twin_state(drill->scene.twin), packet);
	if (!drill_is_running(drill) || packet->length < MAD_HEADER_SIZE)
		return false;
	wire_decode(&mad_header_layout, packet->bytes, &header);
	if (header.method != (packet->timed_out ? METHOD_GET : METHOD_GET | METHOD_RESPONSE))
		return false;
	if (header.mgmt_class == CLASS_SMP_DIRECTED)
		return receive_smp(drill, &header, packet);
	return sa_client_receive(&drill->scene, &header, packet->timed_out);
}

void drill_witness(struct drill *drill, bool is_on)
{
	if (!is_on)
		g_clear_pointer(&drill->witnessed, g_array_unref);
	else if (!drill->witnessed)
		drill->witnessed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void drill_testimony(const struct drill *drill, unsigned first, struct testimony *page)
{
	unsigned total = drill->witnessed ? drill->witnessed->len : 0;

	page->first = first;
	page->count = MIN(total - MIN(first, total), TESTIMONY_MARKS);
	for (unsigned i = 0; i < page->count; i++)
		page->marks[i] = g_array_index(drill->witnessed, uint32_t, first + i);
}

void drill_hear(struct drill *drill, const struct testimony *page)
{
	if (!drill->excuses || drill->has_heard_other || page->first != drill->others_heard)
		return;
	drill->has_heard_other = admit(drill, page, &drill->others_heard);
	if (!drill->has_heard_other)
		drill->setup.call_witness(drill->setup.context, drill->others_heard);
}

bool drill_is_running(const struct drill *drill)
{
	return drill->scene.report.faults && drill->scene.report.verdict == DRILL_UNDECIDED;
}

const struct drill_report *drill_report(const struct drill *drill)
{
	return &drill->scene.report;
}

struct drill *drill_new(const struct drill_setup *setup)
{
	struct drill *drill = g_new(struct drill, 1);

	*drill = (struct drill){ .scene = { .runtime = setup->runtime, setup->config, setup->twin },
				 .setup = *setup };
	sa_client_init(&drill->scene);
	timer_init(&drill->look, setup->runtime, look, drill);
	return drill;
}

void drill_free(struct drill *drill)
{
	put_away(drill);
	drill_report_clear(&drill->scene.report);
	g_free(drill->handover_failure);
	g_free(drill);
}
