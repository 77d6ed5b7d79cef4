#include "ha/reconfiguration.h"

#include "ha/config_version.h"
#include "sm/base/alarm.h"
#include "sm/config/options.h"
#include "sm/config/shared.h"
#include "sm/model/all_partitions.h"
#include "sm/plan/lids.h"

#include <string.h>

ALARM(config_not_applied, ALARM_FABRIC,
      "The earlier configuration stays in force. See twinsmctl config.");

/* A reload with --force has both twins read their files a moment before it asks for them. */
#define ALARM_AFTER_US US_PER_S

enum {
	CHUNKS_PER_STEP = 2048,
	MAX_WAITING = 16,
};

struct change_task {
	struct config_change request;
	GBytes *bytes;
	struct config *shared;
	struct config_record next; /* the chunk that is to be put */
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

static char *obstacle_to_sm_lid(const struct state *state, const struct config *wanted, bool force)
{
	unsigned lid = wanted->master_sm_lid;

	EACH_SWITCH(node, state)
		if (node->record.switch_info.lft_cap && lid >= node->record.switch_info.lft_cap)
			return g_strdup_printf(
				"master_sm_lid is %u, but %s forwards no LID above %u", lid,
				node_name(wanted, node).text, node->record.switch_info.lft_cap - 1);
	if (force || !lids_sm_lid_is_taken(wanted, state))
		return NULL;
	return g_strdup_printf("master_sm_lid %u is a port's LID, and taking it makes every host "
			       "reregister; choose another, or add --force",
			       lid);
}

char *reconfiguration_obstacle(const struct ha *ha, const struct config *wanted, bool force)
{
	const char *path = config_lost_file(ha->config, wanted);
	const char *upgraded = config_first_change(ha->config, wanted, OPTION_UPGRADED);
	const char *disruptive = config_first_change(ha->config, wanted, OPTION_DISRUPTIVE);

	if (path)
		return g_strdup_printf("%s is in force, and has gone missing; put it back or, to "
				       "drop its rules, leave an empty file",
				       path);
	if (upgraded && peer_guid(ha->peer) && !peer_has_stopped(ha->peer) &&
	    peer_feature_level(ha->peer) < FEATURES_POLICY)
		return g_strdup_printf("%s cannot be changed while the other twin runs an older "
				       "release; upgrade it",
				       upgraded);

	char *taken = partition_keys_taken(wanted, ha_state(ha));

	if (taken)
		return taken;
	if (disruptive && !force)
		return g_strdup_printf("changing %s gives hosts new addresses, which breaks their "
				       "connections; to do that, use twinsmctl reload --force",
				       disruptive);
	return wanted->master_sm_lid != ha->config->master_sm_lid
		       ? obstacle_to_sm_lid(ha_state(ha), wanted, force)
		       : NULL;
}

/* The state's versions */

static struct config_record first_chunk(const struct state *state, GBytes *bytes, uint64_t digest,
					uint64_t rolled_back)
{
	const struct config_record *last = state_last_config_chunk(state, UINT32_MAX);

	return (struct config_record){ last ? last->version + 1 : 1, 0, g_bytes_get_size(bytes),
				       digest, .rolled_back = rolled_back };
}

/* Returns whether the version is whole. */
static bool put_chunks(struct state *state, struct config_record *chunk, GBytes *bytes,
		       unsigned most)
{
	const uint8_t *data = g_bytes_get_data(bytes, NULL);
	size_t at;

	for (; (at = (size_t)chunk->index * CONFIG_CHUNK_SIZE) < chunk->size && most;
	     most--, chunk->index++) {
		memset(chunk->bytes, 0, CONFIG_CHUNK_SIZE);
		memcpy(chunk->bytes, data + at, MIN(CONFIG_CHUNK_SIZE, chunk->size - at));
		state_put_config(state, chunk);
	}
	return at >= chunk->size;
}

static const struct config_record *version_before(const struct state *state)
{
	const struct config_record *latest = state_config_version(state, UINT32_MAX);

	return latest ? state_config_version(state, latest->version - 1) : NULL;
}

/* The two latest versions stay. Any other is older, or was left unfinished by a master. */
static const struct config_record *find_needless_chunk(const struct state *state)
{
	const struct config_record *chunk = state_last_config_chunk(state, UINT32_MAX);

	for (unsigned kept = 0;
	     chunk && kept < 2 && chunk == state_config_version(state, chunk->version); kept++)
		chunk = state_last_config_chunk(state, chunk->version - 1);
	return chunk;
}

static void remove_needless_chunks(const struct ha *ha)
{
	const struct config_record *chunk;

	for (unsigned i = 0; i < CHUNKS_PER_STEP; i++) {
		if (!(chunk = find_needless_chunk(ha_state(ha))))
			return;
		state_remove_config(ha_state(ha), chunk);
	}
	ha_step_within(ha, 0);
}

/* Files that nobody has asked for */

static bool are_files_new(const struct ha *ha)
{
	const struct config_record *version = state_config_version(ha_state(ha), UINT32_MAX);
	uint64_t digest = running_config_files_digest(ha->running);

	return version && digest != version->digest && digest != version->rolled_back;
}

static bool are_files_new_and_agreed(const struct ha *ha)
{
	return are_files_new(ha) && (!ha->config->ha_peer || (peer_is_heard(ha->peer) &&
							      !peer_config_difference(ha->peer)));
}

/* To stop both twins, edit and start them has always been a way to change anything. */
static char *obstacle_to_files(const struct ha *ha)
{
	bool has_only_started = !ha->role->last_master_guid && !ha->role->terms_ended;

	return reconfiguration_obstacle(ha, running_config_files(ha->running), has_only_started);
}

static void prefer_files_if_agreed(const struct ha *ha)
{
	if (!are_files_new_and_agreed(ha))
		return;

	g_autofree char *obstacle = obstacle_to_files(ha);

	if (!obstacle)
		running_config_prefer_files(ha->running, true);
}

void reconfiguration_start(const struct ha *ha)
{
	prefer_files_if_agreed(ha);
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
		first_chunk(state, bytes, running_config_files_digest(ha->running), 0);

	put_chunks(state, &chunk, bytes, UINT_MAX);
	running_config_catch_up(ha->running, state);
}

static void watch_files(struct reconfiguration *reconfiguration)
{
	const struct ha *ha = reconfiguration->ha;
	bool are_due = are_files_new_and_agreed(ha);
	g_autofree char *obstacle = are_due ? obstacle_to_files(ha) : NULL;

	if (!are_due && !peer_is_heard(ha->peer) && are_files_new(ha))
		obstacle = g_strdup("the other twin is not there to agree on them; twinsmctl "
				    "reload applies them");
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

	if (!are_due || obstacle || config_ids_equal(attempt, reconfiguration->last_attempt))
		return;
	reconfiguration->last_attempt = attempt;
	reconfiguration_request(reconfiguration,
				&(struct config_change){ CONFIG_FROM_FILES, .force = true });
}

/* One change */

static void end_task(struct reconfiguration *reconfiguration, const char *failure,
		     const GPtrArray *changes)
{
	g_autofree struct change_task *task = g_queue_pop_head(&reconfiguration->tasks);

	config_free(task->shared);
	g_clear_pointer(&task->bytes, g_bytes_unref);
	if (task->request.done)
		task->request.done(task->request.context, failure, changes);
	ha_step_within(reconfiguration->ha, 0);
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

	((struct change_task *)g_queue_peek_head(&reconfiguration->tasks))->stage = STAGE_COMMITTED;
	ha_step_within(reconfiguration->ha, 0);
}

static void load(struct reconfiguration *reconfiguration, struct change_task *task)
{
	const struct state *state = ha_state(reconfiguration->ha);

	if (task->request.source == CONFIG_FROM_BEFORE && version_before(state))
		task->bytes = state_config_bytes(state, version_before(state));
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
		task->shared ? reconfiguration_obstacle(ha, task->shared, task->request.force)
			     : g_strdup("the master cannot read that configuration; upgrade it");

	if (obstacle) {
		end_task(reconfiguration, obstacle, NULL);
		return;
	}
	task->next = first_chunk(ha_state(ha), task->bytes, config_shared_hash(task->shared),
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

	if (!put_chunks(state, &task->next, task->bytes, CHUNKS_PER_STEP)) {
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

void reconfiguration_step(struct reconfiguration *reconfiguration)
{
	struct change_task *task = g_queue_peek_head(&reconfiguration->tasks);

	if (!task) {
		remove_needless_chunks(reconfiguration->ha);
		watch_files(reconfiguration);
	} else if (task->stage == STAGE_WAITING) {
		load(reconfiguration, task);
	} else if (task->stage == STAGE_COMMITTED &&
		   barrier_may_send(reconfiguration->barrier, SEND_SET)) {
		/* That also means that no doubt is open, which a new term would forget. */
		install(reconfiguration, task);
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
			? reconfiguration_obstacle(ha, running_config_files(ha->running),
						   request->force)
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
