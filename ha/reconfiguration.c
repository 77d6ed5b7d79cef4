#include "ha/reconfiguration.h"

#include "ha/config_rules.h"
#include "ha/config_version.h"
#include "sm/base/alarm.h"
#include "sm/config/shared.h"
#include "sm/model/config_chunks.h"

ALARM(config_not_applied, ALARM_FABRIC,
      "The earlier configuration stays in force. See twinsmctl config.");

/* A reload with --force has both twins read their files a moment before it asks for them. */
#define ALARM_AFTER_US US_PER_S
/* So long may a committed version be held up before those who wait for it are told. */
#define PATIENCE_US (10 * US_PER_S)

enum {
	CHUNKS_PER_STEP = 2048,
	MAX_WAITING = 16,
};

struct change_task {
	struct config_change request;
	GBytes *bytes;
	struct config *shared;
	struct config_record next; /* the chunk that is to be put */
	uint64_t committed_us;
	enum {
		STAGE_WAITING,
		STAGE_LOADING,
		STAGE_LOADED,
		STAGE_PUTTING,
		STAGE_COMMITTING,
		STAGE_COMMITTED,
	} stage;
};

struct reconfiguration {
	const struct ha *ha;
	struct commit_barrier *barrier;
	GQueue tasks; /* the first is under way */
	struct config_loading *loading;
	struct commit_wait commit;
	uint64_t obstructed_us; /* since when agreed files have been, or zero */
	struct config_id
		last_attempt; /* the version that was in force, and the files tried on it */
};

void reconfiguration_start(const struct ha *ha)
{
	g_autofree char *obstacle = NULL;

	if (config_files_are_due(ha, &obstacle))
		running_config_prefer_files(ha->running, true);
	running_config_catch_up(ha->running, ha_state(ha));
}

void reconfiguration_prepare_term(const struct ha *ha)
{
	struct state *state = ha_state(ha);

	running_config_catch_up(ha->running, state);
	/* A takeover changes nothing. Agreed files are applied after it, as they would have been.
	 */
	if (!replica_position(ha->replica).epoch)
		reconfiguration_start(ha);
	running_config_prefer_files(ha->running, false);
	if (running_config_id(ha->running).version)
		return;

	g_autoptr(GBytes) bytes = config_version_encode(running_config_files(ha->running));
	struct config_record chunk =
		config_chunks_begin(state, bytes, running_config_files_digest(ha->running), 0);

	config_chunks_put(state, &chunk, bytes, UINT_MAX);
	running_config_catch_up(ha->running, state);
}

static void watch_files(struct reconfiguration *reconfiguration)
{
	const struct ha *ha = reconfiguration->ha;
	g_autofree char *obstacle = NULL;
	bool are_due = config_files_are_due(ha, &obstacle);

	if (!obstacle) {
		reconfiguration->obstructed_us = 0;
		alarm_clear(ha->runtime, &config_not_applied);
	} else if (!reconfiguration->obstructed_us) {
		reconfiguration->obstructed_us = ha_now_us(ha);
	} else if (ha_now_us(ha) >= reconfiguration->obstructed_us + ALARM_AFTER_US) {
		alarm_raise(ha->runtime, &config_not_applied, "the files are not in force: %s",
			    obstacle);
	}

	struct config_id attempt = { running_config_id(ha->running).version,
				     running_config_files_digest(ha->running) };

	if (!are_due || config_ids_equal(attempt, reconfiguration->last_attempt))
		return;
	reconfiguration->last_attempt = attempt;
	reconfiguration_request(reconfiguration,
				&(struct config_change){ CONFIG_FROM_FILES, .force = true });
}

/* One change */

static void end_nth_task(struct reconfiguration *reconfiguration, unsigned nth, const char *failure,
			 const GPtrArray *changes)
{
	g_autofree struct change_task *task = g_queue_pop_nth(&reconfiguration->tasks, nth);

	config_free(task->shared);
	g_clear_pointer(&task->bytes, g_bytes_unref);
	if (task->request.done)
		task->request.done(task->request.context, failure, changes);
	ha_step_within(reconfiguration->ha, 0);
}

static void end_task(struct reconfiguration *reconfiguration, const char *failure,
		     const GPtrArray *changes)
{
	end_nth_task(reconfiguration, 0, failure, changes);
}

static void on_loaded(void *context, struct config *shared)
{
	struct reconfiguration *reconfiguration = context;
	struct change_task *task = g_queue_peek_head(&reconfiguration->tasks);

	task->shared = shared;
	task->stage = STAGE_LOADED;
	ha_step_within(reconfiguration->ha, 0);
}

static void on_committed(void *context)
{
	struct reconfiguration *reconfiguration = context;
	struct change_task *task = g_queue_peek_head(&reconfiguration->tasks);

	task->stage = STAGE_COMMITTED;
	task->committed_us = ha_now_us(reconfiguration->ha);
	ha_step_within(reconfiguration->ha, 0);
}

static void load(struct reconfiguration *reconfiguration, struct change_task *task)
{
	const struct state *state = ha_state(reconfiguration->ha);

	if (task->request.source == CONFIG_FROM_BEFORE && state_config_version_before(state))
		task->bytes = state_config_bytes(state, state_config_version_before(state));
	if (!task->bytes) {
		end_task(reconfiguration, "there is no version before this one", NULL);
		return;
	}
	task->stage = STAGE_LOADING;
	config_version_load(reconfiguration->ha->runtime, task->bytes, &reconfiguration->loading,
			    on_loaded, reconfiguration);
}

static void check(struct reconfiguration *reconfiguration, struct change_task *task)
{
	const struct ha *ha = reconfiguration->ha;
	struct config_id present = running_config_id(reconfiguration->ha->running);
	g_autofree char *obstacle =
		task->shared ? config_obstacle(ha, task->shared, task->request.force)
			     : g_strdup("the master cannot read that configuration; upgrade it");

	if (obstacle) {
		end_task(reconfiguration, obstacle, NULL);
		return;
	}
	task->next = config_chunks_begin(
		ha_state(ha), task->bytes, config_shared_hash(task->shared),
		task->request.source == CONFIG_FROM_BEFORE
			? running_config_files_digest(reconfiguration->ha->running)
			: 0);
	/* The version that is in force already has nothing to put, but may have yet to be
	 * committed. */
	if (task->next.digest == present.digest)
		task->next = (struct config_record){ 0 };
	task->stage = STAGE_PUTTING;
}

static void put(struct reconfiguration *reconfiguration, struct change_task *task)
{
	struct state *state = ha_state(reconfiguration->ha);

	if (!config_chunks_put(state, &task->next, task->bytes, CHUNKS_PER_STEP)) {
		ha_step_within(reconfiguration->ha, 0);
		return;
	}
	task->stage = STAGE_COMMITTING;
	barrier_wait(reconfiguration->barrier, &reconfiguration->commit, state->serial,
		     on_committed, reconfiguration);
}

static void install(struct reconfiguration *reconfiguration, struct change_task *task)
{
	g_autoptr(GPtrArray) changes =
		config_describe_changes(reconfiguration->ha->config, task->shared);

	if (task->next.version)
		running_config_install(reconfiguration->ha->running, g_steal_pointer(&task->shared),
				       (struct config_id){ task->next.version, task->next.digest });
	end_task(reconfiguration, NULL, changes);
}

/*
 * A new term forgets the doubt. One about our mastership holds Sets back. Any other matters to
 * a new master_sm_lid, since another master's signs are on the old one.
 */
static bool may_install(const struct reconfiguration *reconfiguration,
			const struct change_task *task, bool is_in_doubt)
{
	if (!task->next.version)
		return true;
	return barrier_may_send(reconfiguration->barrier, SEND_SET) &&
	       (!is_in_doubt ||
		task->shared->master_sm_lid == reconfiguration->ha->config->master_sm_lid);
}

/* A second master may stay for ever, and a reload that is not answered holds up the next. */
static void answer_early(struct reconfiguration *reconfiguration, struct change_task *task)
{
	struct config_change request = task->request;

	task->request.done = NULL;
	if (request.done)
		request.done(request.context, CONFIG_IS_WAITING, NULL);
	if (reconfiguration->tasks.length > 1)
		end_nth_task(reconfiguration, 1,
			     "an earlier change is waiting until no other master may be at work",
			     NULL);
}

void reconfiguration_step(struct reconfiguration *reconfiguration, bool is_in_doubt)
{
	struct change_task *task = g_queue_peek_head(&reconfiguration->tasks);

	if (!task) {
		if (!config_chunks_prune(ha_state(reconfiguration->ha), CHUNKS_PER_STEP))
			ha_step_within(reconfiguration->ha, 0);
		watch_files(reconfiguration);
	} else if (task->stage == STAGE_WAITING) {
		load(reconfiguration, task);
	} else if (task->stage == STAGE_COMMITTED &&
		   may_install(reconfiguration, task, is_in_doubt)) {
		install(reconfiguration, task);
	} else if (task->stage == STAGE_COMMITTED &&
		   ha_now_us(reconfiguration->ha) >= task->committed_us + PATIENCE_US) {
		answer_early(reconfiguration, task);
	} else if (task->stage == STAGE_LOADED) {
		check(reconfiguration, task);
		ha_step_within(reconfiguration->ha, 0);
	} else if (task->stage == STAGE_PUTTING) {
		put(reconfiguration, task);
	}
}

bool reconfiguration_is_pending(const struct reconfiguration *reconfiguration)
{
	const GList *first = reconfiguration->tasks.head;

	return first && ((const struct change_task *)first->data)->stage >= STAGE_PUTTING;
}

void reconfiguration_request(struct reconfiguration *reconfiguration,
			     const struct config_change *request)
{
	const struct ha *ha = reconfiguration->ha;
	/* That a file is missing shows only here: a version has the rules, or none. */
	g_autofree char *obstacle =
		request->source == CONFIG_FROM_FILES
			? config_obstacle(ha, running_config_files(ha->running), request->force)
			: NULL;

	if (obstacle || reconfiguration->tasks.length == MAX_WAITING) {
		if (request->done)
			request->done(request->context,
				      obstacle ? obstacle : "too many changes are waiting", NULL);
		return;
	}

	struct change_task *task = g_new(struct change_task, 1);

	*task = (struct change_task){ .request = *request };
	if (request->source == CONFIG_FROM_FILES)
		task->bytes =
			config_version_encode(running_config_files(reconfiguration->ha->running));
	else if (request->source == CONFIG_FROM_BYTES)
		task->bytes = g_bytes_ref(request->bytes);
	g_queue_push_tail(&reconfiguration->tasks, task);
	ha_step_within(reconfiguration->ha, 0);
}

struct reconfiguration *reconfiguration_new(const struct ha *ha, struct commit_barrier *barrier)
{
	struct reconfiguration *reconfiguration = g_new(struct reconfiguration, 1);

	*reconfiguration = (struct reconfiguration){ ha, .barrier = barrier };
	return reconfiguration;
}

void reconfiguration_free(struct reconfiguration *reconfiguration)
{
	config_loading_cancel(&reconfiguration->loading);
	barrier_cancel(reconfiguration->barrier, &reconfiguration->commit);
	while (reconfiguration->tasks.length)
		end_task(reconfiguration,
			 "the master stepped down meanwhile; twinsmctl config shows whether the "
			 "change was made",
			 NULL);
	g_free(reconfiguration);
}
