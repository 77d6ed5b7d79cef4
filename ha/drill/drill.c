#include "ha/drill/drill.h"

#include "ha/drill/fabric_check.h"
#include "ha/drill/path_probe.h"
#include "ha/drill/sa_check.h"
#include "ha/drill/sa_client.h"
#include "ha/drill/withdrawals.h"

#include <assert.h>
#include <string.h>

#define POLL_INTERVAL_US (2 * US_PER_MS)
/* For the MFTs to follow the joins and leaves that came before the withdrawal log began. */
#define LEAD_IN_US (200 * US_PER_MS)
/* The queries go on for this long, however soon the pair is ready again. */
#define MIN_PROBE_US (250 * US_PER_MS)
/* For the standby to take over, and for its withdrawal log to arrive. */
#define PEER_TIMEOUT_US (10 * US_PER_S)
/* For the hosts to move, and the old master to be a current standby. */
#define REJOIN_TIMEOUT_US (60 * US_PER_S)
/* IPoIB gives a path query up after this long. */
#define HOST_TIMEOUT_US US_PER_S

struct drill {
	struct drill_env env;
	struct drill_setup setup;
	struct timer poll;
	uint64_t phase_began_us, failed_over_us;
	char *handover_failure;
	char *rejoin_failure; /* fails the drill, but the fabric is read first to say more */

	struct fabric_check *fabric_check;
	struct sa_check *sa_check;
	struct path_probe *path_probe;

	GArray *withdrawal_log; /* keys, on either head; NULL between drills */
	GHashTable *withdrawn;	/* the keys of both heads, in the last phase */
	unsigned own_merged, peer_merged;
	bool has_peer_log;
};

uint64_t drill_absence_us(const struct config *config)
{
	return 3 * US_PER_MS * config->ha_dead_after_ms + US_PER_S / 2;
}

static uint64_t since_us(const struct drill *drill, uint64_t then_us)
{
	return runtime_now_us(drill->env.runtime) - then_us;
}

static void enter(struct drill *drill, enum drill_phase phase)
{
	drill->env.report.phase = phase;
	drill->phase_began_us = runtime_now_us(drill->env.runtime);
	drill->setup.progressed(drill->setup.context);
}

static void clean_up(struct drill *drill)
{
	timer_stop(&drill->poll);
	mad_client_clear(&drill->env.sa_client);
	g_clear_pointer(&drill->fabric_check, fabric_check_free);
	g_clear_pointer(&drill->sa_check, sa_check_free);
	g_clear_pointer(&drill->path_probe, path_probe_free);
	g_clear_pointer(&drill->withdrawn, g_hash_table_unref);
	g_clear_pointer(&drill->rejoin_failure, g_free);
	drill_log_withdrawals(drill, false);
}

/* Takes the reason. */
static void finish(struct drill *drill, enum drill_result result, char *reason)
{
	clean_up(drill);
	drill->env.report.result = result;
	drill->env.report.reason = reason;
	drill->setup.progressed(drill->setup.context);
}

void drill_give_up(struct drill *drill, const char *reason)
{
	if (drill_is_running(drill))
		finish(drill,
		       drill->env.report.phase < DRILL_FAILING_OVER ? DRILL_REFUSED : DRILL_FAILED,
		       g_strdup(reason));
}

static const char *find_obstacle(const struct drill *drill, const struct twin_status *status)
{
	if (status->not_ready)
		return status->not_ready;
	if (status->self.role != SM_MASTER)
		return "mastership has just moved";
	if (drill->env.config->ha_preempt)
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
	const struct drill_env *env = &drill->env;

	g_clear_pointer(&drill->handover_failure, g_free);
	enter(drill, DRILL_FAILING_OVER);
	drill->failed_over_us = drill->phase_began_us;
	if (env->report.request.mode == DRILL_HANDOVER)
		twin_hand_over(env->twin, on_handed_over, drill);
	else
		twin_inject_fault(env->twin,
				  env->report.request.mode == DRILL_CRASH ? INJECT_CRASH
									  : INJECT_HANG,
				  drill_absence_us(env->config));
}

/* Each phase is a function that is called until it has moved the drill on. */

static void await_fabric_recorded(struct drill *drill,
				  G_GNUC_UNUSED const struct twin_status *status)
{
	if (!drill->fabric_check && since_us(drill, drill->phase_began_us) >= LEAD_IN_US)
		drill->fabric_check = fabric_check_new(&drill->env);
	if (!drill->fabric_check || !fabric_check_is_idle(drill->fabric_check))
		return;
	drill->sa_check = sa_check_new(&drill->env);
	enter(drill, DRILL_RECORDING_SA);
}

static void await_sa_recorded(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!sa_check_is_idle(drill->sa_check))
		return;
	drill->path_probe = path_probe_new(&drill->env);
	enter(drill, DRILL_FIRST_QUERY);
}

static void await_first_answer(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!path_probe_answered_us(drill->path_probe)) {
		if (since_us(drill, drill->phase_began_us) > 5 * HOST_TIMEOUT_US)
			drill_give_up(drill, "the SA does not answer a path query even now");
	} else if (drill->env.report.request.is_dry_run) {
		finish(drill, DRILL_READY, NULL);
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
		 drill_absence_us(drill->env.config) + PEER_TIMEOUT_US)
		drill_give_up(drill, status->peer_is_heard ? "the standby did not take over"
							   : "the other twin is no longer heard");
}

static void await_standby(struct drill *drill, const struct twin_status *status)
{
	struct drill_report *report = &drill->env.report;
	uint64_t waited_us = since_us(drill, drill->failed_over_us);

	if (status->self.role == SM_MASTER) {
		drill_give_up(drill, "mastership has come back to the old master");
		return;
	}
	if (!status->not_ready && !report->ready_after_us)
		report->ready_after_us = waited_us;
	if (waited_us > REJOIN_TIMEOUT_US && !report->ready_after_us)
		drill->rejoin_failure =
			g_strconcat("the pair is not ready again: ", status->not_ready, NULL);
	else if (waited_us > REJOIN_TIMEOUT_US &&
		 path_probe_answered_us(drill->path_probe) < drill->phase_began_us)
		drill->rejoin_failure = g_strdup("the new master's SA does not answer");
	else if (!report->ready_after_us || waited_us < MIN_PROBE_US ||
		 path_probe_answered_us(drill->path_probe) < drill->phase_began_us)
		return;
	g_clear_pointer(&drill->path_probe, path_probe_free);
	sa_check_verify(drill->sa_check);
	enter(drill, DRILL_VERIFYING_SA);
}

static void await_sa_verified(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	if (!sa_check_is_idle(drill->sa_check))
		return;
	fabric_check_verify(drill->fabric_check);
	enter(drill, DRILL_VERIFYING_FABRIC);
}

/* NULL for a pass. */
static char *find_failure(const struct drill *drill)
{
	const struct drill_env *env = &drill->env;
	const struct drill_report *report = &env->report;
	uint64_t faults = 0, allowed_us = HOST_TIMEOUT_US;

	for (unsigned subject = 0; subject < DRILL_SUBJECTS; subject++)
		faults += report->tallies[subject].faults;
	if (report->request.mode == DRILL_HANG)
		allowed_us += env->config->ha_dead_after_ms * US_PER_MS;
	if (faults > 1)
		return g_strdup_printf("%s (and %" PRIu64 " more)",
				       (char *)report->faults->pdata[0], faults - 1);
	if (faults)
		return g_strdup(report->faults->pdata[0]);
	if (drill->rejoin_failure)
		return g_strdup(drill->rejoin_failure);
	if (report->longest_gap_us > allowed_us)
		return g_strdup_printf("the SA was silent for %" PRIu64 " ms; %" PRIu64
				       " are allowed",
				       report->longest_gap_us / US_PER_MS, allowed_us / US_PER_MS);
	return NULL;
}

static void finish_checks(struct drill *drill)
{
	char *failure = find_failure(drill);

	finish(drill, failure ? DRILL_FAILED : DRILL_PASSED, failure);
}

static void await_fabric_verified(struct drill *drill,
				  G_GNUC_UNUSED const struct twin_status *status)
{
	if (!fabric_check_is_idle(drill->fabric_check))
		return;
	if (!drill->env.report.differences.length) {
		finish_checks(drill);
		return;
	}
	drill->withdrawn = g_hash_table_new(NULL, NULL);
	drill->own_merged = drill->peer_merged = 0;
	drill->has_peer_log = false;
	enter(drill, DRILL_MATCHING_WITHDRAWALS);
	drill->setup.request_withdrawals(drill->setup.context, 0);
}

/* Returns whether the page was the last. */
static bool merge_page(struct drill *drill, const struct withdrawal_page *page, unsigned *merged)
{
	for (unsigned i = 0; i < page->count; i++)
		g_hash_table_add(drill->withdrawn, GUINT_TO_POINTER(page->keys[i]));
	*merged += page->count;
	return page->count < WITHDRAWAL_PAGE_SIZE;
}

static void await_withdrawals(struct drill *drill, G_GNUC_UNUSED const struct twin_status *status)
{
	struct withdrawal_page own;

	drill_get_withdrawals(drill, drill->own_merged, &own);
	if (!merge_page(drill, &own, &drill->own_merged) ||
	    (!drill->has_peer_log && since_us(drill, drill->phase_began_us) < PEER_TIMEOUT_US))
		return;
	drill_report_resolve(&drill->env.report, drill->withdrawn, WITHDRAWAL_PAGE_SIZE);
	if (!drill->env.report.differences.length)
		finish_checks(drill);
}

static void poll(void *context)
{
	static void (*const phases[])(struct drill * drill, const struct twin_status *status) = {
		[DRILL_RECORDING_FABRIC] = await_fabric_recorded,
		[DRILL_RECORDING_SA] = await_sa_recorded,
		[DRILL_FIRST_QUERY] = await_first_answer,
		[DRILL_FAILING_OVER] = await_new_master,
		[DRILL_REJOINING] = await_standby,
		[DRILL_VERIFYING_SA] = await_sa_verified,
		[DRILL_VERIFYING_FABRIC] = await_fabric_verified,
		[DRILL_MATCHING_WITHDRAWALS] = await_withdrawals,
	};
	struct drill *drill = context;
	enum drill_phase phase = drill->env.report.phase;
	struct twin_status status;

	twin_get_status(drill->env.twin, &status);
	timer_start(&drill->poll, POLL_INTERVAL_US);
	if (phase < DRILL_FAILING_OVER && find_obstacle(drill, &status))
		drill_give_up(drill, find_obstacle(drill, &status));
	else if (drill->sa_check && sa_check_timed_out(drill->sa_check))
		drill_give_up(drill, "the SA does not answer for its records");
	else
		phases[phase](drill, &status);
}

void drill_start(struct drill *drill, struct drill_request request)
{
	struct drill_report *report = &drill->env.report;
	struct twin_status status;

	assert(!drill_is_running(drill));
	twin_get_status(drill->env.twin, &status);
	drill_report_clear(report);
	drill_report_init(report, request);
	report->from_guid = status.self.guid;
	report->to_guid = status.peer.guid;
	if (find_obstacle(drill, &status)) {
		finish(drill, DRILL_REFUSED, g_strdup(find_obstacle(drill, &status)));
		return;
	}
	memset(drill->env.group_keys, 0, sizeof drill->env.group_keys);
	drill_log_withdrawals(drill, false);
	drill_log_withdrawals(drill, true);
	timer_start(&drill->poll, 0);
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
	return (drill->fabric_check &&
		fabric_check_receive(drill->fabric_check, &smp, packet->timed_out)) ||
	       (drill->path_probe &&
		path_probe_receive_smp(drill->path_probe, &smp, packet->timed_out));
}

bool drill_receive_mad(struct drill *drill, const struct mad_packet *packet)
{
	struct mad_header header;

	if (drill->withdrawal_log)
		withdrawals_note_mad(drill->withdrawal_log, twin_state(drill->env.twin), packet);
	if (!drill_is_running(drill) || packet->length < MAD_HEADER_SIZE)
		return false;
	wire_decode(&mad_header_layout, packet->bytes, &header);
	if (header.method != (packet->timed_out ? METHOD_GET : METHOD_GET | METHOD_RESPONSE))
		return false;
	if (header.mgmt_class == CLASS_SMP_DIRECTED)
		return receive_smp(drill, &header, packet);
	return sa_client_receive(&drill->env, &header, packet->timed_out);
}

void drill_log_withdrawals(struct drill *drill, bool is_on)
{
	if (!is_on)
		g_clear_pointer(&drill->withdrawal_log, g_array_unref);
	else if (!drill->withdrawal_log)
		drill->withdrawal_log = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void drill_get_withdrawals(const struct drill *drill, unsigned first, struct withdrawal_page *page)
{
	unsigned total = drill->withdrawal_log ? drill->withdrawal_log->len : 0;

	page->first = first;
	page->count = MIN(total - MIN(first, total), WITHDRAWAL_PAGE_SIZE);
	for (unsigned i = 0; i < page->count; i++)
		page->keys[i] = g_array_index(drill->withdrawal_log, uint32_t, first + i);
}

void drill_receive_withdrawals(struct drill *drill, const struct withdrawal_page *page)
{
	if (!drill->withdrawn || drill->has_peer_log || page->first != drill->peer_merged)
		return;
	drill->has_peer_log = merge_page(drill, page, &drill->peer_merged);
	if (!drill->has_peer_log)
		drill->setup.request_withdrawals(drill->setup.context, drill->peer_merged);
}

bool drill_is_running(const struct drill *drill)
{
	return drill->env.report.faults && drill->env.report.result == DRILL_UNDECIDED;
}

const struct drill_report *drill_report(const struct drill *drill)
{
	return &drill->env.report;
}

struct drill *drill_new(const struct drill_setup *setup)
{
	struct drill *drill = g_new(struct drill, 1);

	*drill = (struct drill){ .env = { .runtime = setup->runtime, setup->config, setup->twin },
				 .setup = *setup };
	sa_client_init(&drill->env);
	timer_init(&drill->poll, setup->runtime, poll, drill);
	return drill;
}

void drill_free(struct drill *drill)
{
	clean_up(drill);
	drill_report_clear(&drill->env.report);
	g_free(drill->handover_failure);
	g_free(drill);
}
