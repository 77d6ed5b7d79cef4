#include "ha/daemon/daemon.h"

#include "ha/daemon/api/api.h"
#include "ha/daemon/commands/cabling.h"
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/forwarder.h"
#include "ha/daemon/history/history.h"
#include "ha/daemon/history/history_exchange.h"
#include "ha/daemon/http/pages.h"
#include "ha/daemon/listings/listing_queue.h"
#include "ha/daemon/log_file.h"
#include "ha/daemon/peer_status.h"
#include "ha/daemon/plan/reload_plan.h"
#include "ha/daemon/recent_events.h"
#include "ha/daemon/reloader.h"
#include "ha/daemon/service_manager.h"
#include "ha/daemon/signals.h"
#include "ha/drill/drill.h"
#include "replication/io/peer_connector.h"
#include "replication/io/store.h"
#include "sm/base/text.h"
#include "sm/base/timer.h"
#include "sm/io/run_both.h"
#include "sm/io/umad_device.h"
#include "sm/io/umad_port.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

LOG_EVENT(daemon_starting, LEVEL_INFO, 6);
LOG_EVENT(daemon_stopping, LEVEL_INFO, 6);
LOG_EVENT(daemon_stopped, LEVEL_INFO, 6);
LOG_EVENT(daemon_cannot_start, LEVEL_ERROR, 6);
LOG_EVENT(first_start_refused, LEVEL_ERROR, 60);
LOG_EVENT(daemon_awaits_link, LEVEL_WARNING, 6);

#define LINK_POLL_US (250 * US_PER_MS)

/* From the core to the world */

static uint64_t now_us(G_GNUC_UNUSED void *context)
{
	return event_loop_now_us();
}

static uint64_t date_s(G_GNUC_UNUSED void *context)
{
	return g_get_real_time() / G_USEC_PER_SEC;
}

static void send_mad(void *context, const struct mad_packet *packet)
{
	umad_port_send(((struct daemon *)context)->port, packet);
}

static void start_job(void *context, struct job *job)
{
	event_loop_start_job(((struct daemon *)context)->loop, job);
}

static void write_log(void *context, const struct log_line *line)
{
	struct daemon *daemon = context;

	log_file_write(daemon->log, line);
	recent_events_add(daemon->recent_events, line);
	/* Every takeover and every change of an alarm passes here. */
	if (daemon->peer_status)
		peer_status_send_soon(daemon->peer_status);
}

static void write_history(void *context, const struct log_line *line)
{
	struct daemon *daemon = context;
	json_auto_t *stamped = history_add(daemon->history, daemon->port_guid, line);

	if (daemon->history_exchange)
		history_exchange_send(daemon->history_exchange, stamped);
}

static int take_pkey_events(void *context)
{
	return umad_port_take_pkey_events(((struct daemon *)context)->port);
}

static void set_is_sm(void *context)
{
	struct daemon *daemon = context;

	daemon->failure = umad_port_set_is_sm(daemon->port);
}

static char *discard_batch(G_GNUC_UNUSED void *context,
			   G_GNUC_UNUSED const struct disk_batch *batch)
{
	return NULL;
}

/* From the world to the core */

static void on_mad(void *context, const struct mad_packet *packet)
{
	struct daemon *daemon = context;

	if (!drill_receive_mad(daemon->drill, packet))
		twin_receive_mad(daemon->twin, packet);
}

static void on_adapter_lost(void *context)
{
	twin_adapter_lost(((struct daemon *)context)->twin);
}

static void on_link_opened(void *context)
{
	struct daemon *daemon = context;

	twin_link_opened(daemon->twin);
	history_exchange_link_opened(daemon->history_exchange);
	forwarder_lose_stream(daemon->forwarder);
}

static void on_link_closed(void *context)
{
	struct daemon *daemon = context;

	twin_link_closed(daemon->twin);
	forwarder_lose_stream(daemon->forwarder);
}

static void on_frame(void *context, const uint8_t *frame, size_t size)
{
	twin_receive_frame(((struct daemon *)context)->twin, frame, size);
}

/* Starting. Each step returns NULL, or what went wrong. */

static char *connect_peer(struct daemon *daemon)
{
	const struct config *config = daemon->config;
	struct pair_key key;
	const struct peer_setup setup = {
		.listen = config->ha_listen,
		.peer = config->ha_peer,
		.key = &key,
		.state_dir = state_dir_path(daemon->state_dir),
		.events = { daemon, on_link_opened, on_link_closed, on_frame },
	};
	char *error = pair_key_load(config->ha_key_file, &key);

	if (!error) {
		daemon->history_exchange = history_exchange_new(daemon);
		daemon->connector =
			peer_connector_new(event_loop_uv(daemon->loop), daemon->runtime, &setup);
		error = peer_connector_start(daemon->connector);
	}
	explicit_bzero(&key, sizeof key);
	return error;
}

static char *start_twin(struct daemon *daemon)
{
	struct twin_setup setup = { .runtime = daemon->runtime,
				    .config = daemon->files,
				    .peer_said = { daemon, peer_rpc_receive },
				    .pkey_events = { daemon, take_pkey_events },
				    .is_sm = { daemon, set_is_sm } };
	bool observes = daemon->config->observe_only;
	char *error = NULL;

	/* An observer makes no store, so that the first start as an SM is still the first. */
	if (observes)
		setup.stored = state_new();
	else if (!(daemon->store =
			   store_open(daemon->runtime, daemon->state_dir, &setup.stored, &error)))
		return error;
	/* Last, since the fabric notices a new SM. */
	daemon->port =
		umad_port_open(event_loop_uv(daemon->loop), daemon->runtime, daemon->port_guid,
			       observes ? UMAD_READS : UMAD_TAKES_REQUESTS,
			       (struct mad_receiver){ on_mad, on_adapter_lost, daemon }, &error);
	if (!daemon->port) {
		state_free(setup.stored);
		return error;
	}
	setup.port_guid = umad_port_guid(daemon->port);
	setup.disk = observes ? (struct disk){ .write = discard_batch } : store_disk(daemon->store);
	if (daemon->connector)
		setup.link = peer_connector_link(daemon->connector);
	daemon->twin = twin_new(&setup);
	daemon->config = twin_config(daemon->twin);
	daemon->drill_rpc = drill_rpc_new(daemon);
	daemon->peer_status = peer_status_new(daemon);
	return g_steal_pointer(&daemon->failure);
}

static char *start_on_port(struct daemon *daemon)
{
	char *error = NULL;

	if (daemon->config->http_listen)
		daemon->http = pages_open(daemon, &error);
	if (!error && daemon->config->api_listen)
		daemon->api = api_open(daemon, &error);
	if (!error && daemon->config->ha_peer)
		error = connect_peer(daemon);
	return error ? error : start_twin(daemon);
}

static char *start(struct daemon *daemon)
{
	char *error = state_dir_hold(daemon->state_dir);

	if (!error) {
		history_start(daemon->history);
		error = control_socket_listen(daemon->control, daemon->config->control_socket);
	}
	return error || !umad_device_choose(&daemon->port_guid) ? error : start_on_port(daemon);
}

static void print_error(const char *error)
{
	g_autofree char *text = text_printable(error);

	fprintf(stderr, "twinsm: %s\n", text);
}

static void report_failed_start(const struct daemon *daemon, const char *error)
{
	log_emit(daemon->runtime, &daemon_cannot_start, "%s", error);
	if (!log_file_is_stderr(daemon->log))
		print_error(error);
}

struct daemon *daemon_new(struct config *config, const struct command_line *command_line)
{
	g_autofree char *error = NULL;
	struct log_file *log = log_file_open(config->log_file, &error);

	if (!log) {
		print_error(error);
		return NULL;
	}

	struct daemon *daemon = g_new0(struct daemon, 1);
	const struct platform platform = { daemon,    now_us, send_mad,	     start_job,
					   write_log, date_s, write_history, run_both_on_threads };

	daemon->config = daemon->files = config;
	daemon->command_line = command_line;
	daemon->log = log;
	daemon->recent_events = recent_events_new();
	daemon->started_at_s = g_get_real_time() / G_USEC_PER_SEC;
	daemon->state_dir = state_dir_new(config->state_dir);
	daemon->runtime = runtime_new(&platform, (uint64_t)g_random_int() << 32 | g_random_int());
	daemon->port_guid = config->guid;
	daemon->history = history_new(daemon->runtime, config->state_dir);
	log_emit(daemon->runtime, &daemon_starting, "twinsm " TWINSM_VERSION ", process %d",
		 getpid());
	daemon->loop = event_loop_new();
	daemon->listing_queue = listing_queue_new(daemon);
	daemon->cabling_queue = cabling_queue_new(daemon);
	daemon->reloader = reloader_new(daemon);
	daemon->forwarder = forwarder_new(daemon);
	daemon->signals = signals_new(daemon);
	daemon->service_manager = service_manager_new(daemon);
	daemon->control = control_socket_new(event_loop_uv(daemon->loop), daemon->runtime,
					     (struct control_handler){ commands_run, daemon });
	error = start(daemon);
	if (error) {
		report_failed_start(daemon, error);
		g_clear_pointer(&daemon, daemon_free);
	}
	return daemon;
}

/* Running and stopping */

static void poll_input(void *context)
{
	struct daemon *daemon = context;

	if (daemon->port)
		umad_port_poll(daemon->port);
}

struct link_wait {
	struct daemon *daemon;
	struct timer poll;
};

static void look_for_link(void *context)
{
	struct link_wait *wait = context;

	umad_device_choose(&wait->daemon->port_guid);
	timer_start(&wait->poll, LINK_POLL_US);
}

static bool has_chosen_or_stopped(void *context)
{
	const struct daemon *daemon = context;

	return daemon->port_guid || daemon->is_stopping;
}

/* Signals, twinsmctl and systemd's watchdog are served meanwhile. */
static char *start_once_linked(struct daemon *daemon)
{
	struct link_wait wait = { .daemon = daemon };

	log_emit(daemon->runtime, &daemon_awaits_link, DAEMON_AWAITS_LINK_TEXT);
	timer_init(&wait.poll, daemon->runtime, look_for_link, &wait);
	timer_start(&wait.poll, LINK_POLL_US);
	event_loop_run(daemon->loop, daemon->runtime,
		       (struct loop_hooks){ daemon, poll_input, has_chosen_or_stopped });
	timer_stop(&wait.poll);

	char *error = daemon->is_stopping ? NULL : start_on_port(daemon);

	if (daemon->twin && daemon->missed_hang_up)
		reloader_start(daemon->reloader, NULL, false);
	return error;
}

static bool has_brought_subnet_up(const struct daemon *daemon)
{
	struct twin_status status = daemon_status(daemon);

	return status.self.role == SM_MASTER && status.hosts_moved;
}

static bool is_done(void *context)
{
	struct daemon *daemon = context;

	if (daemon->failure)
		return true;
	if (twin_refusal(daemon->twin))
		daemon_stop(daemon, "the first start is refused");
	if (daemon->config->once && has_brought_subnet_up(daemon))
		daemon_stop(daemon, "the subnet is up, and `once` is set");
	return daemon->is_stopping && twin_has_stopped(daemon->twin) &&
	       twin_flush_disk(daemon->twin);
}

static void report_refusal(const struct daemon *daemon)
{
	g_auto(GStrv) lines = g_strsplit(twin_refusal(daemon->twin), "\n", 0);

	for (char **line = lines; *line; line++) {
		log_emit(daemon->runtime, &first_start_refused, "%s", *line);
		if (!log_file_is_stderr(daemon->log))
			print_error(*line);
	}
}

int daemon_run(struct daemon *daemon)
{
	service_manager_ready(daemon->service_manager);
	if (!daemon->twin)
		daemon->failure = start_once_linked(daemon);
	if (daemon->twin && !daemon->failure)
		event_loop_run(daemon->loop, daemon->runtime,
			       (struct loop_hooks){ daemon, poll_input, is_done });
	if (daemon->failure) {
		report_failed_start(daemon, daemon->failure);
		return EXIT_FAILURE;
	}
	if (daemon->twin && twin_refusal(daemon->twin)) {
		report_refusal(daemon);
		return EXIT_GUARD;
	}
	log_emit(daemon->runtime, &daemon_stopped, "exiting");
	return EXIT_SUCCESS;
}

void daemon_stop(struct daemon *daemon, const char *reason)
{
	if (daemon->is_stopping)
		return;
	daemon->is_stopping = true;
	log_emit(daemon->runtime, &daemon_stopping, "%s", reason);
	service_manager_stopping(daemon->service_manager);
	if (!daemon->twin)
		return;
	drill_give_up(daemon->drill, "twinsm was told to stop");
	twin_stop(daemon->twin);
}

void daemon_free(struct daemon *daemon)
{
	/* First, while their clients can still be told. */
	listing_queue_free(daemon->listing_queue);
	cabling_queue_free(daemon->cabling_queue);
	forwarder_free(daemon->forwarder);
	reload_plan_cancel(daemon);
	reloader_close(daemon->reloader);
	daemon->config = daemon->files;
	g_clear_pointer(&daemon->twin, twin_free);
	g_clear_pointer(&daemon->drill_rpc, drill_rpc_free);
	g_clear_pointer(&daemon->peer_status, peer_status_free);
	history_close(daemon->history);
	g_clear_pointer(&daemon->history_exchange, history_exchange_free);

	g_clear_pointer(&daemon->api, api_close);
	g_clear_pointer(&daemon->http, http_server_close);
	if (daemon->connector)
		peer_connector_close(daemon->connector);
	control_socket_close(daemon->control);
	service_manager_close(daemon->service_manager);
	signals_close(daemon->signals);
	if (daemon->port)
		umad_port_close(daemon->port);
	event_loop_run_out(daemon->loop);

	g_clear_pointer(&daemon->port, umad_port_free);
	g_clear_pointer(&daemon->connector, peer_connector_free);
	g_clear_pointer(&daemon->store, store_free);
	control_socket_free(daemon->control);
	service_manager_free(daemon->service_manager);
	signals_free(daemon->signals);
	reloader_free(daemon->reloader);
	event_loop_free(daemon->loop);
	history_free(daemon->history);
	runtime_free(daemon->runtime);
	recent_events_free(daemon->recent_events);
	state_dir_free(daemon->state_dir);
	log_file_close(daemon->log);
	g_free(daemon->failure);
	g_free(daemon);
}
