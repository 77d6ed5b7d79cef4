#include "ha/edit_requests.h"

#include "replication/replica.h"
#include "replication/store_writer.h"

#define POLL_US US_PER_MS
/* A slow disk has an alarm of its own, and the other twin has the change. */
#define DISK_WAIT_US (500 * US_PER_MS)

struct request {
	struct edit_requests *requests;
	edit_done *done;
	void *context;
	enum edit_outcome outcome;
	char *why;
	uint64_t due_us;
	uint64_t serial;	     /* of the store, once it has the change */
	uint64_t index;		     /* of the log, once the standby has it; else zero */
	uint32_t terms_ended;	     /* when it was taken */
	const struct leader *leader; /* of that term, or NULL */
};

struct edit_requests {
	const struct ha *ha;
	GQueue decided;
	struct timer poll;
};

static bool has_outlived_its_term(const struct request *request)
{
	return request->terms_ended != request->requests->ha->role->terms_ended;
}

/* Both disks, since after the loss of both twins either may start first. */
static bool awaits_a_disk(const struct request *request)
{
	const struct ha *ha = request->requests->ha;

	if (request->outcome || has_outlived_its_term(request) || ha_now_us(ha) >= request->due_us)
		return false;
	return !store_writer_has_tried(replica_store_writer(ha->replica), request->serial) ||
	       (request->leader && leader_awaits_standbys_disk(request->leader, request->index));
}

static void answer_first(struct edit_requests *requests)
{
	g_autofree struct request *request = g_queue_pop_head(&requests->decided);
	g_autofree char *why = request->why;

	/* The wait for the disk is long enough for another master's state to replace ours. */
	if (!request->outcome && has_outlived_its_term(request))
		request->done(request->context, EDIT_TRY_AGAIN,
			      "the master changed before its disk had the change; give it again");
	else
		request->done(request->context, request->outcome, why);
}

static void answer_those_due(void *context)
{
	struct edit_requests *requests = context;

	for (const struct request *request; (request = g_queue_peek_head(&requests->decided));) {
		if (awaits_a_disk(request)) {
			timer_start(&requests->poll, POLL_US);
			return;
		}
		answer_first(requests);
	}
}

static void on_decided(void *context, enum edit_outcome outcome, const char *why)
{
	struct request *request = context;
	struct edit_requests *requests = request->requests;
	const struct leader *leader = request->leader;

	request->outcome = outcome;
	request->why = g_strdup(why);
	request->due_us = ha_now_us(requests->ha) + DISK_WAIT_US;
	request->serial = store_writer_urgent_serial(replica_store_writer(requests->ha->replica));
	if (leader && leader_acknowledged(leader) >= leader_committed_alone(leader))
		request->index = leader_acknowledged(leader);
	g_queue_push_tail(&requests->decided, request);
	timer_start_within(&requests->poll, 0);
}

/*
 * To be freed, or NULL. A twin that this process has never heard is known by what the pair has
 * stored.
 */
static char *why_twin_cannot_follow(const struct ha *ha, const char *kind)
{
	const struct state *state = ha_state(ha);

	if (!ha->config->ha_peer || peer_feature_level(ha->peer) >= FEATURES_POLICY)
		return NULL;
	if (peer_guid(ha->peer))
		return g_strdup_printf("the other twin's release has no %s; upgrade it first",
				       kind);
	if (!tree_size(state->run_time.partitions) && !tree_size(state->drains))
		return g_strdup_printf(
			"the other twin has not been heard, and its release may have "
			"no %s; start it first",
			kind);
	return NULL;
}

/* `adds` names the records that it may add, or is NULL. Returns NULL if it has been refused. */
static struct request *admit(struct edit_requests *requests, const struct master *master,
			     const char *adds, edit_done *done, void *context)
{
	const struct ha *ha = requests->ha;
	g_autofree char *obstacle = adds ? why_twin_cannot_follow(ha, adds) : NULL;
	struct request *request = g_new(struct request, 1);

	*request = (struct request){ requests, done, .context = context,
				     .terms_ended = ha->role->terms_ended,
				     .leader = master_leader(master) };
	if (!master || ha->role->state != ROLE_MASTER)
		on_decided(request, EDIT_TRY_AGAIN, "the master is changing");
	else if (peer_is_master(ha->peer))
		on_decided(request, EDIT_TRY_AGAIN,
			   "both twins are master, and the changes of the one that yields would be "
			   "lost");
	else if (master_sees_another(master))
		on_decided(
			request, EDIT_TRY_AGAIN,
			"the subnet has a second master, and cannot be changed until one yields");
	else if (obstacle)
		on_decided(request, EDIT_CONFLICT, obstacle);
	else
		return request;
	return NULL;
}

void edit_requests_take_partition(struct edit_requests *requests, const struct master *master,
				  const struct partition_edit *edit, edit_done *done, void *context)
{
	struct request *request =
		admit(requests, master, edit_only_removes(edit) ? NULL : "run-time partitions",
		      done, context);

	if (request && master_is_reconfiguring(master)) {
		on_decided(request, EDIT_TRY_AGAIN,
			   "a reload is under way, whose file may take the key");
	} else if (request) {
		sm_edit_partition(master_sm(master), edit, on_decided, request);
		master_note_edit(master);
	}
}

void edit_requests_take_drain(struct edit_requests *requests, const struct master *master,
			      struct port_id id, bool is_drained, edit_done *done, void *context)
{
	struct request *request =
		admit(requests, master, is_drained ? "drains" : NULL, done, context);

	if (request) {
		sm_set_drained(master_sm(master), id, is_drained, on_decided, request);
		master_note_edit(master);
	}
}

struct edit_requests *edit_requests_new(const struct ha *ha)
{
	struct edit_requests *requests = g_new0(struct edit_requests, 1);

	requests->ha = ha;
	timer_init(&requests->poll, ha->runtime, answer_those_due, requests);
	return requests;
}

void edit_requests_free(struct edit_requests *requests)
{
	while (requests->decided.length)
		answer_first(requests);
	timer_stop(&requests->poll);
	g_free(requests);
}
