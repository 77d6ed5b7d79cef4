#include "ha/daemon/api/api.h"

#include "ha/daemon/api/listener.h"
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/listings/listing.h"
#include "ha/daemon/listings/listing_queue.h"
#include "ha/daemon/partition_json.h"
#include "ha/peer.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <microhttpd.h>

#define REQUESTS_PER_S 200
#define BURST 2500
#define RETRY_US (20 * US_PER_MS)
/* Through a failover, and within the 10 s after which the least patient client gives up. */
#define GIVE_UP_US (5 * US_PER_S)
/* After each call the main thread is left to the twin for this many times as long. */
#define REST_FACTOR 3

LOG_EVENT(api_change, LEVEL_INFO, 6000);
LOG_EVENT(api_read, LEVEL_INFO, 60);
LOG_EVENT(api_refused, LEVEL_WARNING, 60);
LOG_EVENT(api_stranger, LEVEL_WARNING, 12);
COUNTER(api_clients_dropped, "Clients of the API that were slow or too many.");

struct task {
	struct api *api;
	struct api_call *call;
	char *user;
	uint64_t give_up_us;
};

struct api {
	struct daemon *daemon;
	struct api_listener *listener;
	GHashTable *allowances; /* by user: the time by which the requests so far are paid for */
	GQueue ready, resting;	/* tasks */
	struct timer next, retry;
};

static uint64_t now_us(const struct api *api)
{
	return runtime_now_us(api->daemon->runtime);
}

static void finish(struct task *task)
{
	struct api_call *call = task->call;
	const struct log_event *event = call->subject == API_CHANGE ? &api_change : &api_read;

	log_emit(task->api->daemon->runtime, call->error ? &api_refused : event, "%s: %s: %u%s%s",
		 task->user, call->line, call->status, call->error ? ", " : "",
		 call->error ? call->error : "");
	api_listener_answer(task->api->listener, call);
	g_free(task->user);
	g_free(task);
}

static void refuse(struct task *task, unsigned status, const char *why)
{
	api_call_refuse(task->call, status, "%s", why);
	finish(task);
}

/* Every change is idempotent, so one whose fate is unknown can be given again. */
static void try_again(struct task *task, const char *why)
{
	if (now_us(task->api) >= task->give_up_us) {
		refuse(task, MHD_HTTP_SERVICE_UNAVAILABLE, why);
		return;
	}
	g_queue_push_tail(&task->api->resting, task);
	timer_start_within(&task->api->retry, RETRY_US);
}

static void on_changed(void *task, const json_t *result, const char *refusal)
{
	enum edit_outcome outcome = edit_outcome_named(member_text(result, "outcome"));
	const char *why = refusal ? refusal : member_text_or(result, "why", "it is refused");

	if (outcome == EDIT_GRANTED)
		finish(task);
	else if (outcome == EDIT_INVALID)
		refuse(task, MHD_HTTP_BAD_REQUEST, why);
	else if (outcome == EDIT_ABSENT)
		refuse(task, MHD_HTTP_NOT_FOUND, why);
	else if (outcome == EDIT_CONFLICT)
		refuse(task, MHD_HTTP_CONFLICT, why);
	else
		try_again(task, why);
}

static void change(struct task *task)
{
	struct daemon *daemon = task->api->daemon;
	struct twin_status status = daemon_status(daemon);

	json_object_set_new(task->call->command, "user", json_string(task->user));
	if (status.peer_is_heard && status.peer.role == SM_MASTER &&
	    status.feature_level < FEATURES_POLICY)
		refuse(task, MHD_HTTP_CONFLICT,
		       "the master's release has no run-time partitions; upgrade it first");
	else
		commands_run(daemon, control_client_new(on_changed, task), "partition",
			     task->call->command);
}

static bool list_ports_of_node(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;
	api_list_ports(daemon->config, node, rows);
	return true;
}

static void on_listed(void *context, GString *text)
{
	struct task *task = context;

	task->call->text = text;
	if (text)
		finish(task);
	else
		try_again(task, "twinsm is stopping");
}

/* A standby that is current has all that the master has granted, so it reads its own replica. */
static void serve(struct task *task)
{
	struct daemon *daemon = task->api->daemon;
	enum api_subject subject = task->call->subject;

	if (subject == API_CHANGE) {
		change(task);
	} else if (subject != API_VERSION && !twin_is_current(daemon->twin)) {
		try_again(task, "this twin is neither master nor a standby that is current");
	} else if (subject == API_PORTS) {
		listing_queue_add(daemon->listing_queue,
				  listing_cursor_new(list_ports_of_node, 0, UINT64_MAX), on_listed,
				  task);
	} else {
		api_call_read(task->call, daemon->config, twin_state(daemon->twin));
		finish(task);
	}
}

/* The timer also runs while the queue is empty, so that a call that comes then waits out the rest.
 */
static void serve_next(void *context)
{
	struct api *api = context;
	uint64_t began_us = now_us(api);

	if (!api->ready.length)
		return;
	serve(g_queue_pop_head(&api->ready));
	timer_start(&api->next, REST_FACTOR * (now_us(api) - began_us));
}

static void make_ready(struct task *task)
{
	g_queue_push_tail(&task->api->ready, task);
	timer_start_within(&task->api->next, 0);
}

static void retry(void *context)
{
	struct api *api = context;

	while (api->resting.length)
		make_ready(g_queue_pop_head(&api->resting));
}

static bool is_within_rate(struct api *api, const char *user)
{
	uint64_t *paid_us = g_hash_table_lookup(api->allowances, user);

	if (!paid_us)
		g_hash_table_insert(api->allowances, g_strdup(user), paid_us = g_new0(uint64_t, 1));
	if (*paid_us > now_us(api) + BURST * US_PER_S / REQUESTS_PER_S)
		return false;
	*paid_us = MAX(*paid_us, now_us(api)) + US_PER_S / REQUESTS_PER_S;
	return true;
}

/* A stranger learns nothing, not even whether the request was well formed. */
static void on_called(void *context, struct api_call *call)
{
	struct api *api = context;
	const struct api_user *user = api_user_with(api->daemon->config, &call->credentials);

	if (!user) {
		log_emit(api->daemon->runtime, &api_stranger,
			 "%s: 401, since it has no secret of api_users_file", call->line);
		api_call_refuse(call, MHD_HTTP_UNAUTHORIZED, "the user or the secret is wrong");
		api_listener_answer(api->listener, call);
		return;
	}

	struct task *task = g_new(struct task, 1);

	*task = (struct task){ api, call, g_strdup(user->name), now_us(api) + GIVE_UP_US };
	if (!is_within_rate(api, user->name))
		refuse(task, MHD_HTTP_TOO_MANY_REQUESTS,
		       "a user may make " G_STRINGIFY(REQUESTS_PER_S) " requests a second");
	else if (call->error)
		finish(task);
	else
		make_ready(task);
}

static void on_dropped(void *context, unsigned clients)
{
	counter_add(((struct api *)context)->daemon->runtime, &api_clients_dropped, clients);
}

struct api *api_open(struct daemon *daemon, char **error)
{
	struct api *api = g_new0(struct api, 1);

	api->listener = api_listener_open(
		event_loop_uv(daemon->loop), daemon->config,
		(struct api_listener_events){ api, on_called, on_dropped }, error);
	if (!api->listener) {
		g_free(api);
		return NULL;
	}
	api->daemon = daemon;
	api->allowances = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	timer_init(&api->next, daemon->runtime, serve_next, api);
	timer_init(&api->retry, daemon->runtime, retry, api);
	return api;
}

void api_close(struct api *api)
{
	retry(api);
	while (api->ready.length)
		refuse(g_queue_pop_head(&api->ready), MHD_HTTP_SERVICE_UNAVAILABLE,
		       "twinsm is stopping");
	timer_stop(&api->next);
	timer_stop(&api->retry);
	api_listener_close(api->listener);
	g_hash_table_unref(api->allowances);
	g_free(api);
}
