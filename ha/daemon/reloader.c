#include "ha/daemon/reloader.h"

#include "ha/daemon/config_files.h"
#include "ha/daemon/json_values.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"

LOG_EVENT(config_warning, LEVEL_WARNING, 120);
LOG_EVENT(config_reloaded, LEVEL_INFO, 60);
ALARM(reload_refused, ALARM_PAIR,
      "The earlier configuration stays in force. Correct the files, and reload again.");

struct reloader {
	struct job job;
	struct daemon *daemon;
	struct config *wanted;
	bool is_reading, is_outdated, is_closed;
	GQueue clients; /* that await the outcome */
};

static void log_warnings(const struct daemon *daemon)
{
	EACH_ITEM(const struct finding, finding, daemon->config->findings)
		if (finding->verdict >= VERDICT_WARNING)
			log_emit(daemon->runtime, &config_warning, "%s: %s",
				 verdict_name(finding->verdict), finding->text);
}

static void apply(struct daemon *daemon, struct config *wanted)
{
	const char *error = findings_first_error(wanted->findings);
	const char *option = error ? NULL : config_needs_restart(daemon->config, wanted);

	if (error) {
		alarm_raise(daemon->runtime, &reload_refused, "%s", error);
	} else if (option) {
		alarm_raise(daemon->runtime, &reload_refused, "changing %s takes a restart",
			    option);
	} else {
		config_swap(daemon->config, wanted);
		alarm_clear(daemon->runtime, &reload_refused);
		log_emit(daemon->runtime, &config_reloaded, "the new configuration is in force");
		log_warnings(daemon);
		twin_config_changed(daemon->twin);
	}
}

static void tell_clients(struct reloader *reloader, const char *refusal)
{
	for (struct control_client *client; (client = g_queue_pop_head(&reloader->clients));)
		if (refusal)
			control_refuse(client, "nothing has changed: %s", refusal);
		else
			control_reply(client, json_pack("{s:o}", "warnings",
							warnings_json(reloader->daemon->config)));
}

static void read_files(struct job *job)
{
	struct reloader *reloader = (struct reloader *)job;

	reloader->wanted = config_files_load(reloader->daemon->command_line);
}

static void finish(struct job *job)
{
	struct reloader *reloader = (struct reloader *)job;
	struct daemon *daemon = reloader->daemon;
	struct config *wanted = g_steal_pointer(&reloader->wanted);

	reloader->is_reading = false;
	if (reloader->is_closed || daemon->is_stopping) {
		tell_clients(reloader, "twinsm is stopping");
	} else if (reloader->is_outdated) {
		reloader_start(reloader, NULL);
	} else {
		apply(daemon, wanted);
		tell_clients(reloader, alarm_text(daemon->runtime, &reload_refused));
	}
	config_free(wanted);
}

void reloader_start(struct reloader *reloader, struct control_client *client)
{
	if (client)
		g_queue_push_tail(&reloader->clients, client);
	reloader->is_outdated = reloader->is_reading;
	if (reloader->is_reading)
		return;
	reloader->is_reading = true;
	runtime_start_job(reloader->daemon->runtime, &reloader->job);
}

struct reloader *reloader_new(struct daemon *daemon)
{
	struct reloader *reloader = g_new(struct reloader, 1);

	*reloader = (struct reloader){ .job = { read_files, finish }, .daemon = daemon };
	log_warnings(daemon);
	return reloader;
}

void reloader_close(struct reloader *reloader)
{
	reloader->is_closed = true;
	tell_clients(reloader, "twinsm is stopping");
}

void reloader_free(struct reloader *reloader)
{
	g_free(reloader);
}
