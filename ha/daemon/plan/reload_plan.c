#include "ha/daemon/plan/reload_plan.h"

#include "ha/daemon/config_files.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/plan/plan.h"
#include "ha/daemon/plan/report.h"
#include "ha/daemon/reloader.h"
#include "replication/iterator.h"
#include "sm/base/timer.h"
#include "sm/config/shared.h"

/* It is with a worker, reading the files or planning, or else copies the state on its timer. */
struct reload_plan {
	struct job job;
	struct daemon *daemon; /* NULL once cancelled */
	const struct command_line *command_line;
	struct control_client *client;
	bool force;
	struct config *wanted;
	struct iterator iterator;
	struct timer copying;
	struct dry_run_setup setup;
	json_t *report;
	GString *answer; /* a report of many ports takes too long for the main loop to write */
};

static void free_plan(struct reload_plan *plan)
{
	if (plan->daemon)
		plan->daemon->reload_plan = NULL;
	g_clear_pointer(&plan->setup.state, state_free);
	json_decref(plan->report);
	if (plan->answer)
		g_string_free(plan->answer, TRUE);
	config_free(plan->wanted);
	g_free(plan);
}

static json_t *summary_json(const json_t *report)
{
	g_autofree char *summary = g_strchomp(plan_summary(report));
	g_auto(GStrv) lines = g_strsplit(summary, "\n", 0);
	json_t *texts = json_array();

	for (char **line = lines; *line; line++)
		json_array_append_new(texts, json_string(*line));
	return texts;
}

static void run_dry(struct job *job)
{
	struct reload_plan *plan = (struct reload_plan *)job;

	plan->setup.runtime = plan_runtime_new(NULL);

	struct dry_run *run = dry_run_new(&plan->setup);

	json_object_update_missing_new(plan->report, plan_json(run, 0));
	json_object_set_new(plan->report, "summary", summary_json(plan->report));
	plan->answer = json_to_text(g_steal_pointer(&plan->report));
	dry_run_free(run);
	runtime_free(plan->setup.runtime);
	g_clear_pointer(&plan->setup.state, state_free);
}

static void answer(struct job *job)
{
	struct reload_plan *plan = (struct reload_plan *)job;

	if (plan->daemon)
		control_reply_text(plan->client, g_steal_pointer(&plan->answer));
	free_plan(plan);
}

/* The fabric may change meanwhile. A record whose parent was missed is left out. */
static void copy_record(void *state, const struct change *change)
{
	G_GNUC_UNUSED int result = state_apply(state, change);
}

static void copy_more(void *context)
{
	struct reload_plan *plan = context;
	struct state *copy = plan->setup.state;

	iterator_step(&plan->iterator, twin_state(plan->daemon->twin),
		      &(struct change_sink){ copy_record, copy });
	if (!iterator_is_done(&plan->iterator)) {
		timer_start(&plan->copying, 0);
	} else if (!state_port_by_guid(copy, copy->subnet.master_guid)) {
		control_refuse(plan->client, "neither twin runs the fabric; twinsm --plan shows "
					     "what a start would change");
		free_plan(plan);
	} else {
		plan->setup.own_guid = copy->subnet.master_guid;
		plan->job = (struct job){ run_dry, answer };
		runtime_start_job(plan->daemon->runtime, &plan->job);
	}
}

static void read_files(struct job *job)
{
	struct reload_plan *plan = (struct reload_plan *)job;

	plan->wanted = config_files_load(plan->command_line);
}

static void begin_copy(struct reload_plan *plan)
{
	const struct daemon *daemon = plan->daemon;
	g_autoptr(GPtrArray) changes = config_describe_changes(daemon->config, plan->wanted);
	g_autofree char *refusal = reloader_refusal(daemon, plan->wanted, plan->force);

	plan->report = json_pack("{s:o, s:o}", "changes", texts_json(changes), "refusal",
				 text_or_null(refusal));
	if (refusal)
		json_object_set_new(plan->report, "verdict", json_string("refused"));
	plan->setup = (struct dry_run_setup){ .config = plan->wanted,
					      state_new(),
					      .source = SOURCE_MASTER,
					      .reroutes = route_policy_hash(daemon->config) !=
							  route_policy_hash(plan->wanted) };
	timer_start(&plan->copying, 0);
}

static void on_read(struct job *job)
{
	struct reload_plan *plan = (struct reload_plan *)job;
	const char *error = findings_first_error(plan->wanted->findings);

	if (plan->daemon && !error) {
		begin_copy(plan);
		return;
	}
	if (plan->daemon)
		control_refuse(plan->client, "%s", error);
	free_plan(plan);
}

void reload_plan_start(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	if (daemon->reload_plan) {
		control_refuse(client, "another dry run is under way");
		return;
	}

	struct reload_plan *plan = daemon->reload_plan = g_new(struct reload_plan, 1);

	*plan = (struct reload_plan){ { read_files, on_read },
				      daemon,
				      daemon->command_line,
				      client,
				      .force = member_is_true(request, "force") };
	timer_init(&plan->copying, daemon->runtime, copy_more, plan);
	runtime_start_job(daemon->runtime, &plan->job);
}

void reload_plan_cancel(struct daemon *daemon)
{
	struct reload_plan *plan = g_steal_pointer(&daemon->reload_plan);

	if (!plan)
		return;
	control_refuse(plan->client, "twinsm is stopping");
	plan->daemon = NULL;
	if (timer_is_running(&plan->copying)) {
		timer_stop(&plan->copying);
		free_plan(plan);
	}
}
