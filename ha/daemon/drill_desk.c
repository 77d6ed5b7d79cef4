#include "ha/daemon/drill_desk.h"

#include "ha/daemon/drill_file.h"
#include "ha/daemon/drill_json.h"
#include "ha/daemon/json_members.h"
#include "ha/drill/drill.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#define NEWS_EVERY_US (250 * US_PER_MS)
/* On top of the time for which the master plays dead. */
#define NEWS_PATIENCE_US (5 * US_PER_S)

LOG_EVENT(drill_started, LEVEL_INFO, 30);
LOG_EVENT(drill_ended, LEVEL_INFO, 30);
LOG_EVENT(drill_failed, LEVEL_ERROR, 30);

struct drill_desk {
	struct daemon *daemon;
	json_t *latest, *last_result;
	/* For a drill that runs here, when to send news; for one there, when to give up on it. */
	struct timer news;
};

static bool has_verdict(const json_t *report, enum drill_verdict verdict)
{
	return !g_strcmp0(member_text(report, "verdict"), drill_verdict_name(verdict));
}

bool drill_desk_is_busy(const struct drill_desk *desk)
{
	return has_verdict(desk->latest, DRILL_UNDECIDED);
}

/* Takes the report. */
static void file_report(struct drill_desk *desk, json_t *report)
{
	struct runtime *runtime = desk->daemon->runtime;
	bool is_failed = has_verdict(report, DRILL_FAILED);

	if (!drill_desk_is_busy(desk))
		log_emit(runtime, &drill_started, "an operator asked for a %s drill%s",
			 member_text_or(report, "mode", "?"),
			 member_is_true(report, "dry_run") ? ", as a dry run" : "");
	json_decref(desk->latest);
	desk->latest = report;
	drill_witness(desk->daemon->drill, drill_desk_is_busy(desk));
	if (drill_desk_is_busy(desk)) {
		timer_start(&desk->news,
			    drill_is_running(desk->daemon->drill)
				    ? NEWS_EVERY_US
				    : drill_absence_us(desk->daemon->config) + NEWS_PATIENCE_US);
		return;
	}
	timer_stop(&desk->news);
	log_emit(runtime, is_failed ? &drill_failed : &drill_ended, "%s",
		 member_text_or(report, "summary", "?"));
	if (is_failed || has_verdict(report, DRILL_PASSED)) {
		json_decref(desk->last_result);
		desk->last_result = json_incref(report);
		drill_file_save(runtime, desk->daemon->config->state_dir, report);
	}
}

/* Ids and times stay those of the order. */
static void file_and_tell(struct drill_desk *desk, json_t *report)
{
	json_object_update_missing(report, desk->latest);
	file_report(desk, report);
	peer_mail_send(desk->daemon, "drill_news", json_incref(report));
}

static void report_progress(void *context)
{
	struct drill_desk *desk = context;

	file_and_tell(desk, drill_json(desk->daemon, drill_report(desk->daemon->drill)));
}

static void on_news_due(void *context)
{
	struct drill_desk *desk = context;

	if (drill_is_running(desk->daemon->drill))
		report_progress(desk);
	else
		file_report(desk,
			    drill_json_abandoned(desk->latest,
						 "the twin that ran the drill has fallen silent"));
}

static bool parse_order(const json_t *request, struct drill_order *order)
{
	order->is_dry_run = member_is_true(request, "dry_run");
	order->mode = drill_mode_named(member_text(request, "mode"));
	return order->mode < DRILL_MODES;
}

void command_drill(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	struct drill_desk *desk = daemon->drill_desk;
	struct twin_status status = daemon_status(daemon);
	struct drill_order order;

	if (!parse_order(request, &order)) {
		control_refuse(client, "a drill's mode is handover, crash or hang");
		return;
	}
	file_report(desk, drill_json_ordered(order, runtime_random64(daemon->runtime)));
	/* A standby that is not ready refuses by itself: the master may be out of reach. */
	if (status.not_ready || status.self.role == SM_MASTER)
		drill_start(daemon->drill, order);
	else
		peer_mail_send(daemon, "drill_order", json_incref(desk->latest));
	command_drill_report(daemon, client, request);
}

void command_drill_report(struct daemon *daemon, struct control_client *client,
			  G_GNUC_UNUSED const json_t *request)
{
	json_t *latest = daemon->drill_desk->latest;

	control_reply(client, latest ? json_incref(latest) : json_object());
}

/* Of two orders that cross, the master's own stands, and its news tells the other head so. */
void drill_desk_read_order(struct daemon *daemon, const json_t *letter)
{
	struct drill_order order;

	if (drill_is_running(daemon->drill) || !parse_order(letter, &order))
		return;
	file_report(daemon->drill_desk, json_deep_copy(letter));
	drill_start(daemon->drill, order);
}

void drill_desk_read_news(struct daemon *daemon, const json_t *letter)
{
	if (!drill_is_running(daemon->drill))
		file_report(daemon->drill_desk, json_deep_copy(letter));
}

static void call_witness(void *context, unsigned first)
{
	peer_mail_send(((struct drill_desk *)context)->daemon, "drill_summons",
		       json_pack("{s:i}", "first", first));
}

void drill_desk_read_summons(struct daemon *daemon, const json_t *letter)
{
	json_t *marks = json_array();
	struct testimony page;

	drill_testimony(daemon->drill, member_number(letter, "first"), &page);
	for (unsigned i = 0; i < page.count; i++)
		json_array_append_new(marks, json_integer(page.marks[i]));
	peer_mail_send(daemon, "drill_testimony",
		       json_pack("{s:i, s:o}", "first", page.first, "marks", marks));
}

void drill_desk_read_testimony(struct daemon *daemon, const json_t *letter)
{
	const json_t *marks = json_object_get(letter, "marks");
	struct testimony page = { member_number(letter, "first"),
				  .count = MIN(json_array_size(marks), TESTIMONY_MARKS) };

	for (unsigned i = 0; i < page.count; i++)
		page.marks[i] = json_integer_value(json_array_get(marks, i));
	drill_hear(daemon->drill, &page);
}

json_t *drill_desk_last_result(const struct drill_desk *desk)
{
	return desk->last_result;
}

struct drill_desk *drill_desk_new(struct daemon *daemon)
{
	struct drill_desk *desk = g_new0(struct drill_desk, 1);

	desk->daemon = daemon;
	desk->last_result = drill_file_load(daemon->runtime, daemon->config->state_dir);
	timer_init(&desk->news, daemon->runtime, on_news_due, desk);
	daemon->drill =
		drill_new(&(struct drill_setup){ daemon->runtime, daemon->config, daemon->twin,
						 report_progress, call_witness, desk });
	return desk;
}

void drill_desk_free(struct drill_desk *desk)
{
	g_clear_pointer(&desk->daemon->drill, drill_free);
	timer_stop(&desk->news);
	json_decref(desk->latest);
	json_decref(desk->last_result);
	g_free(desk);
}
