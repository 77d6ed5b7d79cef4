#include "ha/daemon/reloader.h"

#include "ha/daemon/config_files.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"

#define PEER_PATIENCE_US (30 * US_PER_S)
#define PEER_LOOK_US (100 * US_PER_MS)

LOG_EVENT(config_warning, LEVEL_WARNING, 120);
LOG_EVENT(config_reloaded, LEVEL_INFO, 60);
ALARM(reload_refused, ALARM_PAIR,
      "The earlier configuration stays in force. Correct the files, and reload again.");

struct reading {
	struct job job;
	struct reloader *reloader;
	uint64_t number; /* rises with each reading begun */
	uint64_t begun_us;
	json_int_t order_id; /* shared with the other twin */
	struct config *wanted;
	char *refusal;
};

struct reloader {
	struct daemon *daemon;
	uint64_t last_number, number_in_force;
	bool is_closed;

	/* One reload of our own at a time. Whoever asks meanwhile has changed the files since. */
	struct reading *own;
	GQueue clients, next_clients;
	bool has_next;
	struct timer peer_look; /* runs while the other twin's outcome is awaited */
	uint64_t peer_asked_us;
};

static void log_warnings(const struct daemon *daemon)
{
	EACH_ITEM(const struct finding, finding, daemon->config->findings)
		if (finding->verdict >= VERDICT_WARNING)
			log_emit(daemon->runtime, &config_warning, "%s: %s",
				 verdict_name(finding->verdict), finding->text);
}

static void read_files(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	reading->wanted = config_files_load(reading->reloader->daemon->command_line);
}

static struct reading *start_reading(struct reloader *reloader, json_int_t order_id,
				     void (*finish)(struct job *job))
{
	struct reading *reading = g_new(struct reading, 1);

	*reading = (struct reading){ { read_files, finish },
				     reloader,
				     ++reloader->last_number,
				     runtime_now_us(reloader->daemon->runtime),
				     .order_id = order_id };
	runtime_start_job(reloader->daemon->runtime, &reading->job);
	return reading;
}

static void free_reading(struct reading *reading)
{
	config_free(reading->wanted);
	g_free(reading->refusal);
	g_free(reading);
}

static void judge(struct reading *reading)
{
	const struct daemon *daemon = reading->reloader->daemon;
	const char *error = findings_first_error(reading->wanted->findings);
	const char *option = error ? NULL : config_needs_restart(daemon->config, reading->wanted);

	reading->refusal =
		option ? g_strdup_printf("changing %s takes a restart", option) : g_strdup(error);
}

static void conclude(struct reading *reading)
{
	struct reloader *reloader = reading->reloader;
	struct daemon *daemon = reloader->daemon;

	/* Twins that are told to reload at once each read twice. The later reading stands. */
	if (reading->number < reloader->number_in_force)
		return;
	if (reading->refusal) {
		alarm_raise(daemon->runtime, &reload_refused, "%s", reading->refusal);
		return;
	}
	reloader->number_in_force = reading->number;
	config_swap(daemon->config, reading->wanted);
	alarm_clear(daemon->runtime, &reload_refused);
	log_emit(daemon->runtime, &config_reloaded, "the new configuration is in force");
	log_warnings(daemon);
	twin_config_changed(daemon->twin);
}

static void refuse_all(GQueue *clients, const char *refusal)
{
	for (struct control_client *client; (client = g_queue_pop_head(clients));)
		control_refuse(client, "nothing has changed: %s", refusal);
}

/* For the other twin */

static void finish_for_peer(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	if (!reading->reloader->is_closed) {
		/* By now the other twin may have given up, and kept what it had. */
		if (runtime_now_us(reading->reloader->daemon->runtime) - reading->begun_us >
		    PEER_PATIENCE_US / 2)
			reading->refusal = g_strdup("reading the files took over 15 s");
		else
			judge(reading);
		conclude(reading);
		peer_mail_send(reading->reloader->daemon, "reload_outcome",
			       json_pack("{s:I, s:s?}", "id", reading->order_id, "refusal",
					 reading->refusal));
	}
	free_reading(reading);
}

void reloader_read_order(struct daemon *daemon, const json_t *letter)
{
	start_reading(daemon->reloader, member_number(letter, "id"), finish_for_peer);
}

/* Our own */

static void begin_next(struct reloader *reloader);

static void end_own(struct reloader *reloader, bool on_both)
{
	struct reading *reading = g_steal_pointer(&reloader->own);

	timer_stop(&reloader->peer_look);
	conclude(reading);
	if (reading->refusal)
		refuse_all(&reloader->clients, reading->refusal);
	for (struct control_client *client; (client = g_queue_pop_head(&reloader->clients));)
		control_reply(client,
			      json_pack("{s:b, s:s?, s:o}", "on_both", on_both, "config_difference",
					on_both ? daemon_status(reloader->daemon).config_difference
						: NULL,
					"warnings", warnings_json(reloader->daemon->config)));
	free_reading(reading);
	begin_next(reloader);
}

/* A twin that is down reads its files when it starts, and is then held against ours. */
static void look_for_peer(void *context)
{
	struct reloader *reloader = context;

	if (!daemon_status(reloader->daemon).peer_is_heard) {
		end_own(reloader, false);
	} else if (runtime_now_us(reloader->daemon->runtime) - reloader->peer_asked_us >
		   PEER_PATIENCE_US) {
		reloader->own->refusal = g_strdup("the other twin has not read its files in 30 s");
		end_own(reloader, false);
	} else {
		timer_start(&reloader->peer_look, PEER_LOOK_US);
	}
}

static void finish_own_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	struct reloader *reloader = reading->reloader;

	if (reloader->is_closed) {
		free_reading(reading);
		return;
	}
	judge(reading);
	if (reading->refusal || !daemon_status(reloader->daemon).peer_is_heard) {
		end_own(reloader, false);
		return;
	}
	reloader->peer_asked_us = runtime_now_us(reloader->daemon->runtime);
	timer_start(&reloader->peer_look, PEER_LOOK_US);
	peer_mail_send(reloader->daemon, "reload_order",
		       json_pack("{s:I}", "id", reading->order_id));
}

void reloader_read_outcome(struct daemon *daemon, const json_t *letter)
{
	struct reloader *reloader = daemon->reloader;
	const char *refusal = member_text(letter, "refusal");

	if (!timer_is_running(&reloader->peer_look) ||
	    member_number(letter, "id") != reloader->own->order_id)
		return;
	if (refusal)
		reloader->own->refusal = g_strconcat("on the other twin, ", refusal, NULL);
	end_own(reloader, true);
}

static void begin_next(struct reloader *reloader)
{
	if (reloader->own || !reloader->has_next)
		return;
	reloader->has_next = false;
	reloader->clients = reloader->next_clients;
	g_queue_init(&reloader->next_clients);
	reloader->own = start_reading(reloader, g_random_int(), finish_own_reading);
}

void reloader_start(struct reloader *reloader, struct control_client *client)
{
	if (client)
		g_queue_push_tail(&reloader->next_clients, client);
	reloader->has_next = true;
	begin_next(reloader);
}

struct reloader *reloader_new(struct daemon *daemon)
{
	struct reloader *reloader = g_new0(struct reloader, 1);

	reloader->daemon = daemon;
	timer_init(&reloader->peer_look, daemon->runtime, look_for_peer, reloader);
	log_warnings(daemon);
	return reloader;
}

void reloader_close(struct reloader *reloader)
{
	reloader->is_closed = true;
	if (timer_is_running(&reloader->peer_look))
		free_reading(reloader->own);
	timer_stop(&reloader->peer_look);
	refuse_all(&reloader->clients, "twinsm is stopping");
	refuse_all(&reloader->next_clients, "twinsm is stopping");
}

void reloader_free(struct reloader *reloader)
{
	g_free(reloader);
}
