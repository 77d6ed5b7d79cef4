#include "ha/daemon/commands/commands.h"

#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/forwarder.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/listings/listing.h"
#include "ha/daemon/plan/reload_plan.h"
#include "ha/daemon/reloader.h"
#include "ha/daemon/status_report.h"
#include "ha/observer.h"
#include "sm/model/names.h"
#include "sm/sm.h"

static void command_status(struct daemon *daemon, struct control_client *client,
			   G_GNUC_UNUSED const json_t *request)
{
	control_reply(client, status_report(daemon));
}

struct handover {
	struct control_client *client;
	struct name successor;
};

static void finish_handover(void *context, const char *failure)
{
	g_autofree struct handover *handover = context;

	if (failure)
		control_refuse(handover->client, "%s", failure);
	else
		control_reply(handover->client,
			      json_pack("{s:s}", "master", handover->successor.text));
}

static void command_handover(struct daemon *daemon, struct control_client *client,
			     G_GNUC_UNUSED const json_t *request)
{
	struct handover *handover = g_new(struct handover, 1);
	struct twin_status status = daemon_status(daemon);

	*handover = (struct handover){ client, guid_name(daemon->config, twin_state(daemon->twin),
							 status.self.role == SM_MASTER
								 ? status.peer.guid
								 : status.self.guid) };
	twin_hand_over(daemon->twin, finish_handover, handover);
}

static void command_reload(struct daemon *daemon, struct control_client *client,
			   const json_t *request)
{
	reloader_start(daemon->reloader, client, member_is_true(request, "force"));
}

static void command_sweep(struct daemon *daemon, struct control_client *client,
			  const json_t *request)
{
	bool reroute = member_is_true(request, "reroute");

	if (twin_sm(daemon->twin)) {
		sm_sweep(twin_sm(daemon->twin), reroute ? SWEEP_REROUTE : SWEEP_AUDIT,
			 "an operator asked for it");
	} else if (!reroute) {
		fabric_poll_hurry(observer_poll(twin_observer(daemon->twin)));
	} else {
		control_refuse(client, OBSERVER_TEXT);
		return;
	}
	control_reply(client, json_object());
}

static void command_list(struct daemon *daemon, struct control_client *client,
			 const json_t *request)
{
	list_rows *list = listing_named(member_text(request, "command"));

	cursor_answer(daemon, listing_cursor_new(list, 0, UINT64_MAX), client);
}

enum need {
	NEEDS_NOTHING,
	NEEDS_NO_DRILL, /* it would disturb one, and the twin may have a fault injected */
	NEEDS_SM,	/* no drill, and a twin that does more than observe */
	NEEDS_READERS,	/* no drill, and a master or an observer: a standby passes it on */
	NEEDS_MASTER,	/* the same, but an observer will not do */
};

static const struct command {
	const char *name;
	command_function *run;
	enum need need;
} commands[] = {
	{ "baseline_accept", command_baseline_accept, NEEDS_READERS },
	{ "baseline_load", command_baseline_load, NEEDS_READERS },
	{ "cabling", command_cabling, NEEDS_NOTHING },
	{ "config", command_config, NEEDS_NOTHING },
	{ "config_apply", command_config_apply, NEEDS_MASTER },
	{ "config_rollback", command_config_rollback, NEEDS_MASTER },
	{ "drain", command_drain, NEEDS_MASTER },
	{ "drill", command_drill, NEEDS_SM },
	{ "drill_report", command_drill_report, NEEDS_NOTHING },
	{ "errors", command_list, NEEDS_READERS },
	{ "handover", command_handover, NEEDS_NO_DRILL },
	{ "history", command_history, NEEDS_NOTHING },
	{ "link_hosts", command_link_hosts, NEEDS_NOTHING },
	{ "members", command_members, NEEDS_NOTHING },
	{ "partition", command_partition, NEEDS_MASTER },
	{ "partition_export", command_partition_export, NEEDS_NOTHING },
	{ "path", command_path, NEEDS_NOTHING },
	{ "quarantine_clear", command_quarantine_clear, NEEDS_READERS },
	{ "reload", command_reload, NEEDS_NO_DRILL },
	{ "reload_plan", reload_plan_start, NEEDS_NO_DRILL },
	{ "retrain", command_retrain, NEEDS_MASTER },
	{ "routes", command_routes, NEEDS_NOTHING },
	{ "services", command_services, NEEDS_NOTHING },
	{ "status", command_status, NEEDS_NOTHING },
	{ "sweep", command_sweep, NEEDS_READERS },
	{ "traffic", command_traffic, NEEDS_READERS },
	{ "undrain", command_undrain, NEEDS_MASTER },
};

static void run_if_allowed(struct daemon *daemon, const struct command *command,
			   struct control_client *client, const json_t *request)
{
	if (command->need != NEEDS_NOTHING && daemon->is_stopping)
		control_refuse(client, "twinsm is stopping");
	else if (command->need != NEEDS_NOTHING && drill_rpc_is_busy(daemon->drill_rpc))
		control_refuse(client, "a drill is under way");
	else if ((command->need == NEEDS_SM || command->need == NEEDS_MASTER) &&
		 twin_observer(daemon->twin))
		control_refuse(client, OBSERVER_TEXT);
	else if (command->need >= NEEDS_READERS && !twin_readers(daemon->twin))
		forwarder_send(daemon->forwarder, client, request);
	else
		command->run(daemon, client, request);
}

void commands_run(void *context, struct control_client *client, const char *command,
		  const json_t *request)
{
	struct daemon *daemon = context;

	if (!daemon->twin) {
		control_refuse(client, DAEMON_AWAITS_LINK_TEXT);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(commands[i].name, command)) {
			run_if_allowed(daemon, &commands[i], client, request);
			return;
		}
	if (listing_named(command))
		command_list(daemon, client, request);
	else
		control_refuse(client, "twinsm " TWINSM_VERSION " has no command \"%s\"", command);
}
