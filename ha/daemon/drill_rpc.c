#include "ha/daemon/drill_rpc.h"

#include "ha/daemon/drill_file.h"
#include "ha/daemon/drill_json.h"
#include "ha/daemon/json_members.h"
#include "ha/drill/drill.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#define PROGRESS_INTERVAL_US (250 * US_PER_MS)
/* On top of the length of an injected fault. */
#define PROGRESS_TIMEOUT_US (5 * US_PER_S)

LOG_EVENT(drill_started, LEVEL_INFO, 30);
LOG_EVENT(drill_ended, LEVEL_INFO, 30);
LOG_EVENT(drill_failed, LEVEL_ERROR, 30);

struct drill_rpc {
	struct daemon *daemon;
	json_t *latest, *last_result;
	/* If the drill runs here, when to send progress; if on the peer, when to give up. */
	struct timer progress;
};

static bool has_result(const json_t *report, enum drill_result result)
{
	return !g_strcmp0(member_text(report, "verdict"), drill_result_name(result));
}

bool drill_rpc_is_busy(const struct drill_rpc *rpc)
{
	return has_result(rpc->latest, DRILL_UNDECIDED);
}

/* Takes the report. */
static void store_report(struct drill_rpc *rpc, json_t *report)
{
	struct runtime *runtime = rpc->daemon->runtime;
	bool is_failed = has_result(report, DRILL_FAILED);

	if (!drill_rpc_is_busy(rpc))
		log_emit(runtime, &drill_started, "an operator asked for a %s drill%s",
			 member_text_or(report, "mode", "?"),
			 member_is_true(report, "dry_run") ? ", as a dry run" : "");
	json_decref(rpc->latest);
	rpc->latest = report;
	drill_log_withdrawals(rpc->daemon->drill, drill_rpc_is_busy(rpc));
	if (drill_rpc_is_busy(rpc)) {
		timer_start(&rpc->progress,
			    drill_is_running(rpc->daemon->drill)
				    ? PROGRESS_INTERVAL_US
				    : drill_absence_us(rpc->daemon->config) + PROGRESS_TIMEOUT_US);
		return;
	}
	timer_stop(&rpc->progress);
	log_emit(runtime, is_failed ? &drill_failed : &drill_ended, "%s",
		 member_text_or(report, "summary", "?"));
	if (is_failed || has_result(report, DRILL_PASSED)) {
		json_decref(rpc->last_result);
		rpc->last_result = json_incref(report);
		drill_file_save(runtime, rpc->daemon->config->state_dir, report);
	}
}

/* The id and the time stay those of the request. */
static void store_and_send(struct drill_rpc *rpc, json_t *report)
{
	json_object_update_missing(report, rpc->latest);
	store_report(rpc, report);
	peer_rpc_send(rpc->daemon, "drill_news", json_incref(report));
}

static void report_progress(void *context)
{
	struct drill_rpc *rpc = context;

	store_and_send(rpc, drill_json(rpc->daemon, drill_report(rpc->daemon->drill)));
}

static void on_progress_due(void *context)
{
	struct drill_rpc *rpc = context;

	if (drill_is_running(rpc->daemon->drill))
		report_progress(rpc);
	else
		store_report(rpc,
			     drill_json_abandoned(rpc->latest,
						  "the twin that ran the drill has fallen silent"));
}

static bool parse_request(const json_t *command, struct drill_request *request)
{
	request->is_dry_run = member_is_true(command, "dry_run");
	request->mode = drill_mode_named(member_text(command, "mode"));
	return request->mode < DRILL_MODES;
}

void command_drill(struct daemon *daemon, struct control_client *client, const json_t *command)
{
	struct drill_rpc *rpc = daemon->drill_rpc;
	struct twin_status status = daemon_status(daemon);
	struct drill_request request;

	if (!parse_request(command, &request)) {
		control_refuse(client, "a drill's mode is handover, crash or hang");
		return;
	}
	store_report(rpc, drill_json_requested(request, runtime_random64(daemon->runtime)));
	/* A standby that is not ready refuses by itself: the master may be out of reach. */
	if (status.not_ready || status.self.role == SM_MASTER)
		drill_start(daemon->drill, request);
	else
		peer_rpc_send(daemon, "drill_order", json_incref(rpc->latest));
	command_drill_report(daemon, client, command);
}

void command_drill_report(struct daemon *daemon, struct control_client *client,
			  G_GNUC_UNUSED const json_t *command)
{
	json_t *latest = daemon->drill_rpc->latest;

	control_reply(client, latest ? json_incref(latest) : json_object());
}

/* If two requests cross, the master's own stands, and its progress tells the peer so. */
void drill_rpc_on_request(struct daemon *daemon, const json_t *message)
{
	struct drill_request request;

	if (drill_is_running(daemon->drill) || !parse_request(message, &request))
		return;
	store_report(daemon->drill_rpc, json_deep_copy(message));
	drill_start(daemon->drill, request);
}

void drill_rpc_on_progress(struct daemon *daemon, const json_t *message)
{
	if (!drill_is_running(daemon->drill))
		store_report(daemon->drill_rpc, json_deep_copy(message));
}

static void request_withdrawals(void *context, unsigned first)
{
	peer_rpc_send(((struct drill_rpc *)context)->daemon, "drill_summons",
		      json_pack("{s:i}", "first", first));
}

void drill_rpc_on_page_request(struct daemon *daemon, const json_t *message)
{
	json_t *keys = json_array();
	struct withdrawal_page page;

	drill_get_withdrawals(daemon->drill, member_number(message, "first"), &page);
	for (unsigned i = 0; i < page.count; i++)
		json_array_append_new(keys, json_integer(page.keys[i]));
	peer_rpc_send(daemon, "drill_testimony",
		      json_pack("{s:i, s:o}", "first", page.first, "marks", keys));
}

void drill_rpc_on_page(struct daemon *daemon, const json_t *message)
{
	const json_t *keys = json_object_get(message, "marks");
	struct withdrawal_page page = { member_number(message, "first"),
					.count = MIN(json_array_size(keys), WITHDRAWAL_PAGE_SIZE) };

	for (unsigned i = 0; i < page.count; i++)
		page.keys[i] = json_integer_value(json_array_get(keys, i));
	drill_receive_withdrawals(daemon->drill, &page);
}

json_t *drill_rpc_last_result(const struct drill_rpc *rpc)
{
	return rpc->last_result;
}

struct drill_rpc *drill_rpc_new(struct daemon *daemon)
{
	struct drill_rpc *rpc = g_new0(struct drill_rpc, 1);

	rpc->daemon = daemon;
	rpc->last_result = drill_file_load(daemon->runtime, daemon->config->state_dir);
	timer_init(&rpc->progress, daemon->runtime, on_progress_due, rpc);
	daemon->drill =
		drill_new(&(struct drill_setup){ daemon->runtime, daemon->config, daemon->twin,
						 report_progress, request_withdrawals, rpc });
	return rpc;
}

void drill_rpc_free(struct drill_rpc *rpc)
{
	g_clear_pointer(&rpc->daemon->drill, drill_free);
	timer_stop(&rpc->progress);
	json_decref(rpc->latest);
	json_decref(rpc->last_result);
	g_free(rpc);
}
