#include "ha/daemon/reloader.h"

#include "ha/config_version.h"
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/config_files.h"
#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/status_report.h"
#include "ha/peer.h"
#include "replication/io/peer_connector.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/config/options.h"
#include "sm/config/shared.h"
#include "sm/model/link_lag.h"

#include <string.h>

#define OWN_TIMEOUT_US (60 * US_PER_S)
#define PEER_TIMEOUT_US (30 * US_PER_S)
#define REQUEST_EVERY_US US_PER_S
#define POLL_EVERY_US (100 * US_PER_MS)
#define NOTHING_HAS_CHANGED "nothing has changed: "
#define STUCK "a reading of the files has hung; check the disk that holds them"

LOG_EVENT(config_warning, LEVEL_WARNING, 120);
LOG_EVENT(config_reloaded, LEVEL_INFO, 60);
ALARM(reload_refused, ALARM_PAIR,
      "The earlier configuration stays in force. Correct the files, and reload again.");

struct reading {
	struct job job;
	struct reloader *reloader;
	uint64_t number; /* rises with each reading begun */
	uint64_t begun_us;
	json_int_t request_id; /* shared with the other twin */
	struct config *wanted; /* the worker's until is_read */
	struct pair_key key;
	char *key_error;
	bool is_read, force;
	bool shares; /* its shared options have been asked for, or edited since the last reading */
	bool is_for_older_twin; /* which takes it that we apply our own files */
	char *refusal;

	bool on_both;
	bool concerns_key;  /* it brought a new one, or found one half replaced */
	GPtrArray *changes; /* NULL until the files have been taken */
	json_int_t version;
};

struct reloader {
	struct daemon *daemon;
	uint64_t last_number, number_taken;
	bool is_closed;
	struct reading *for_peer; /* the latest, kept for its outcome */

	/* One reload of our own at a time. Whoever asks meanwhile has changed the files since. */
	struct reading *own;
	GQueue clients, next_clients;
	bool has_next, next_has_force;
	struct timer poll;
	uint64_t first_request_us, next_request_us;
};

static void log_warnings(const struct daemon *daemon)
{
	EACH_ITEM(const struct finding, finding, daemon->config->findings)
		if (finding->severity >= SEVERITY_WARNING)
			log_emit(daemon->runtime, &config_warning, "%s: %s",
				 severity_name(finding->severity), finding->text);
}

static void read_files(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	reading->wanted = config_files_load(reading->reloader->daemon->command_line);
	if (reading->wanted->ha_peer && reading->wanted->ha_key_file)
		reading->key_error = pair_key_load(reading->wanted->ha_key_file, &reading->key);
}

static struct reading *start_reading(struct reloader *reloader, json_int_t request_id,
				     void (*finish)(struct job *job))
{
	struct reading *reading = g_new(struct reading, 1);

	*reading = (struct reading){ { read_files, finish },
				     reloader,
				     ++reloader->last_number,
				     runtime_now_us(reloader->daemon->runtime),
				     .request_id = request_id };
	runtime_start_job(reloader->daemon->runtime, &reading->job);
	return reading;
}

static void free_reading(struct reading *reading)
{
	config_free(reading->wanted);
	explicit_bzero(&reading->key, sizeof reading->key);
	g_free(reading->key_error);
	g_free(reading->refusal);
	g_clear_pointer(&reading->changes, g_ptr_array_unref);
	g_free(reading);
}

static uint64_t age_us(const struct reading *reading)
{
	return runtime_now_us(reading->reloader->daemon->runtime) - reading->begun_us;
}

static char *refusal_of_own_options(const struct daemon *daemon, const struct config *wanted)
{
	const char *option = config_first_change(daemon->files, wanted, OPTION_RESTART);

	if (findings_first_error(wanted->findings))
		return g_strdup(findings_first_error(wanted->findings));
	return option ? g_strdup_printf("changing %s takes a restart", option) : NULL;
}

char *reloader_refusal(const struct daemon *daemon, const struct config *wanted, bool force)
{
	char *refusal = refusal_of_own_options(daemon, wanted);

	return refusal ? refusal : twin_config_obstacle(daemon->twin, wanted, force);
}

static void validate(struct reading *reading, uint64_t timeout_us)
{
	const struct daemon *daemon = reading->reloader->daemon;

	reading->is_read = true;
	reading->shares |=
		config_first_change(daemon->files, reading->wanted, OPTION_SHARED) != NULL;
	if (age_us(reading) > timeout_us)
		reading->refusal = g_strdup_printf("reading the files took over %u s",
						   (unsigned)(timeout_us / US_PER_S));
	else if (reading->shares)
		reading->refusal = reloader_refusal(daemon, reading->wanted, reading->force);
	else
		reading->refusal = refusal_of_own_options(daemon, reading->wanted);
	if (!reading->refusal)
		reading->refusal = g_strdup(reading->key_error);
}

/* Twins that are told to reload at once each read twice. The later reading stands. */
static bool is_outdated(const struct reading *reading)
{
	return reading->number < reading->reloader->number_taken;
}

static void take_files(struct reading *reading)
{
	struct reloader *reloader = reading->reloader;
	struct daemon *daemon = reloader->daemon;

	if (reading->refusal || is_outdated(reading))
		return;
	reloader->number_taken = reading->number;
	config_swap(daemon->files, reading->wanted);
	if (daemon->connector)
		reading->concerns_key |= peer_connector_set_key(daemon->connector, &reading->key);
	twin_config_changed(daemon->twin);
	log_warnings(daemon);
}

static bool is_key_half_replaced(const struct daemon *daemon)
{
	return daemon->connector && peer_connector_key_stage(daemon->connector)->is_half_done;
}

static void report_outcome(const struct reading *reading, const char *what_holds)
{
	const struct daemon *daemon = reading->reloader->daemon;

	if (is_outdated(reading) ||
	    (reading->refusal && strstr(reading->refusal, CONFIG_IS_WAITING)))
		return;
	if (reading->refusal) {
		alarm_raise(daemon->runtime, &reload_refused, "%s", reading->refusal);
		return;
	}
	alarm_clear(daemon->runtime, &reload_refused);
	log_emit(daemon->runtime, &config_reloaded, "%s%s", what_holds,
		 is_key_half_replaced(daemon) ? ", but for the pair's key" : "");
}

static void refuse_all(GQueue *clients, const char *refusal)
{
	for (struct control_client *client; (client = g_queue_pop_head(clients));)
		control_refuse(client, NOTHING_HAS_CHANGED "%s", refusal);
}

static void refuse_everyone(struct reloader *reloader, const char *refusal)
{
	refuse_all(&reloader->clients, refusal);
	refuse_all(&reloader->next_clients, refusal);
	reloader->has_next = false;
}

/* For the other twin */

static void send_result(const struct reloader *reloader, json_int_t request_id, const char *refusal)
{
	peer_rpc_send(reloader->daemon, "reload_outcome",
		      json_pack("{s:I, s:s?}", "id", request_id, "refusal", refusal));
}

static void on_shared_for_peer(void *context, const char *failure,
			       G_GNUC_UNUSED const GPtrArray *changes)
{
	const struct reloader *reloader = context;

	if (!reloader->is_closed)
		send_result(reloader, reloader->for_peer->request_id, failure);
}

static void finish_for_peer(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	struct reloader *reloader = reading->reloader;

	if (reloader->is_closed) {
		free_reading(reading);
		return;
	}
	/* After that, the other twin may have given up and kept what it had. */
	validate(reading, PEER_TIMEOUT_US / 2);
	take_files(reading);
	report_outcome(reading, "this head's own options are in force");
	g_clear_pointer(&reading->wanted, config_free);
	explicit_bzero(&reading->key, sizeof reading->key);
	if (reading->is_for_older_twin && reading->shares && !reading->refusal &&
	    twin_sm(reloader->daemon->twin))
		twin_change_config(reloader->daemon->twin,
				   &(struct config_change){ CONFIG_FROM_FILES,
							    .done = on_shared_for_peer,
							    .context = reloader });
	else
		send_result(reloader, reading->request_id, reading->refusal);
}

void reloader_on_request(struct daemon *daemon, const json_t *message)
{
	struct reloader *reloader = daemon->reloader;
	struct reading *last = reloader->for_peer;
	json_int_t request_id = member_number(message, "id");

	if (last && last->request_id == request_id) {
		if (last->is_read)
			send_result(reloader, request_id, last->refusal);
	} else if (last && !last->is_read) {
		/* A disk that hangs must not take the workers one by one. */
		send_result(reloader, request_id, STUCK);
	} else {
		g_clear_pointer(&reloader->for_peer, free_reading);
		reloader->for_peer = start_reading(reloader, request_id, finish_for_peer);
		reloader->for_peer->force = member_is_true(message, "force");
		reloader->for_peer->is_for_older_twin =
			daemon_status(daemon).feature_level < FEATURES_POLICY;
	}
}

/* Our own */

static void begin_next(struct reloader *reloader);

static json_t *result_json(const struct reading *reading, bool awaits_mastership)
{
	const struct daemon *daemon = reading->reloader->daemon;
	struct twin_status status = daemon_status(daemon);
	g_autofree char *lag = lagging_links_text(daemon->files, twin_state(daemon->twin));

	return json_pack("{s:b, s:b, s:I, s:o, s:s?, s:o, s:s?, s:o, s:b}", "on_both",
			 reading->on_both, "awaits_mastership", awaits_mastership, "version",
			 reading->version, "changes", texts_json(reading->changes),
			 "config_difference", reading->on_both ? status.config_difference : NULL,
			 "warnings", warnings_json(daemon->files), "lagging_links", lag, "pair_key",
			 pair_key_json(daemon), "concerns_pair_key", reading->concerns_key);
}

static void end_own(struct reloader *reloader, bool awaits_mastership)
{
	struct reading *reading = g_steal_pointer(&reloader->own);

	report_outcome(reading,
		       awaits_mastership
			       ? "the new configuration is this twin's, should it become master"
			       : "the new configuration is in force");
	for (struct control_client *client; (client = g_queue_pop_head(&reloader->clients));)
		if (reading->refusal)
			control_refuse(client, "%s%s", reading->changes ? "" : NOTHING_HAS_CHANGED,
				       reading->refusal);
		else
			control_reply(client, result_json(reading, awaits_mastership));
	free_reading(reading);
	begin_next(reloader);
}

static void on_shared(void *context, const json_t *result, const char *refusal)
{
	struct reloader *reloader = context;

	if (reloader->is_closed)
		return;
	reloader->own->version = member_number(result, "version");
	if (refusal)
		reloader->own->refusal = g_strconcat(
			"each head has taken its own options, but as for the shared ones: ",
			refusal, NULL);
	end_own(reloader, false);
}

/* A master whose files agree with ours need not be sent them. */
static void ask_master(struct reloader *reloader, const struct twin_status *status)
{
	g_autoptr(GBytes) bytes = status->self.role != SM_MASTER && status->config_difference
					  ? config_version_encode(reloader->daemon->files)
					  : NULL;
	g_autofree char *content =
		bytes ? g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
		      : NULL;
	json_auto_t *request = json_pack("{s:s, s:b, s:s*}", "command", "config_apply", "force",
					 reloader->own->force, "content", content);

	commands_run(reloader->daemon, control_client_new(on_shared, reloader), "config_apply",
		     request);
}

/* The other twin has read its files, or is not there to. */
static void share(struct reloader *reloader, bool on_both)
{
	struct reading *reading = reloader->own;
	struct daemon *daemon = reloader->daemon;

	reading->on_both = on_both;
	if (reading->refusal) {
		end_own(reloader, false);
		return;
	}
	reading->changes = config_describe_changes(daemon->config, reading->wanted);
	take_files(reading);

	struct twin_status status = daemon_status(daemon);
	bool has_twin_master = status.peer_is_heard && status.peer.role == SM_MASTER;

	if (!reading->shares || (has_twin_master && status.feature_level < FEATURES_POLICY)) {
		end_own(reloader, false);
	} else if (has_twin_master || status.self.role == SM_MASTER) {
		ask_master(reloader, &status);
	} else {
		twin_prefer_files(daemon->twin);
		end_own(reloader, reading->changes->len && !twin_observer(daemon->twin));
	}
}

/* The request is repeated, since either message may be lost with the stream. */
static void await_peer(struct reloader *reloader)
{
	const struct reading *reading = reloader->own;
	uint64_t now_us = runtime_now_us(reloader->daemon->runtime);

	/* A twin that is down reads its files when it starts, and is then held against ours. */
	if (!daemon_status(reloader->daemon).peer_is_heard) {
		share(reloader, false);
	} else if (now_us - reloader->first_request_us > PEER_TIMEOUT_US) {
		reloader->own->refusal = g_strdup("the other twin has not read its files in 30 s");
		end_own(reloader, false);
	} else if (now_us >= reloader->next_request_us) {
		reloader->next_request_us = now_us + REQUEST_EVERY_US;
		peer_rpc_send(reloader->daemon, "reload_order",
			      json_pack("{s:I, s:b}", "id", reading->request_id, "force",
					reading->force));
	}
}

/* A worker stuck on the disk cannot be cancelled, so reloads are refused until it returns. */
static void await_disk(struct reloader *reloader)
{
	if (age_us(reloader->own) <= OWN_TIMEOUT_US)
		return;
	alarm_raise(reloader->daemon->runtime, &reload_refused, STUCK);
	refuse_everyone(reloader, STUCK);
}

static void poll_reload(void *context)
{
	struct reloader *reloader = context;

	if (!reloader->own)
		begin_next(reloader);
	else if (!reloader->own->is_read)
		await_disk(reloader);
	else if (!reloader->own->changes)
		await_peer(reloader);
	if (reloader->own)
		timer_start(&reloader->poll, POLL_EVERY_US);
}

static void finish_own_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	struct reloader *reloader = reading->reloader;

	if (reloader->is_closed) {
		free_reading(reading);
		return;
	}
	validate(reading, OWN_TIMEOUT_US);
	reloader->first_request_us = runtime_now_us(reloader->daemon->runtime);
	reloader->next_request_us = 0;
	if (reading->refusal)
		end_own(reloader, false);
	else
		await_peer(reloader);
}

void reloader_on_result(struct daemon *daemon, const json_t *message)
{
	struct reloader *reloader = daemon->reloader;
	const char *refusal = member_text(message, "refusal");

	if (!reloader->own || !reloader->own->is_read || reloader->own->changes ||
	    member_number(message, "id") != reloader->own->request_id)
		return;
	if (refusal)
		reloader->own->refusal = g_strconcat("on the other twin, ", refusal, NULL);
	share(reloader, true);
}

static void begin_next(struct reloader *reloader)
{
	if (reloader->own || !reloader->has_next)
		return;
	timer_start(&reloader->poll, POLL_EVERY_US);
	/* A drill's injected fault would lose the request; a twin that stops has no use for it. */
	if (drill_rpc_is_busy(reloader->daemon->drill_rpc) || reloader->daemon->is_stopping)
		return;
	reloader->has_next = false;
	reloader->clients = reloader->next_clients;
	g_queue_init(&reloader->next_clients);
	reloader->own = start_reading(reloader, g_random_int(), finish_own_reading);
	reloader->own->concerns_key = is_key_half_replaced(reloader->daemon);
	reloader->own->shares = reloader->clients.length;
	reloader->own->force = reloader->own->shares && reloader->next_has_force;
}

void reloader_start(struct reloader *reloader, struct control_client *client, bool force)
{
	if (client) {
		reloader->next_has_force =
			force && (reloader->next_has_force || !reloader->next_clients.length);
		g_queue_push_tail(&reloader->next_clients, client);
	}
	reloader->has_next = true;
	begin_next(reloader);
}

struct reloader *reloader_new(struct daemon *daemon)
{
	struct reloader *reloader = g_new0(struct reloader, 1);

	reloader->daemon = daemon;
	timer_init(&reloader->poll, daemon->runtime, poll_reload, reloader);
	log_warnings(daemon);
	return reloader;
}

void reloader_close(struct reloader *reloader)
{
	reloader->is_closed = true;
	timer_stop(&reloader->poll);
	/* One that is still being read is freed when its worker returns. */
	if (reloader->own && reloader->own->is_read)
		free_reading(reloader->own);
	if (reloader->for_peer && reloader->for_peer->is_read)
		free_reading(reloader->for_peer);
	refuse_everyone(reloader, "twinsm is stopping");
}

void reloader_free(struct reloader *reloader)
{
	g_free(reloader);
}
