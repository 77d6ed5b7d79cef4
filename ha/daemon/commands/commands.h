/* What the daemon does for twinsmctl. */
#pragma once

#include "ha/daemon/control_socket.h"
#include "ha/daemon/daemon.h"

/* Answers the client once, now or later. */
typedef void command_function(struct daemon *daemon, struct control_client *client,
			      const json_t *request);

command_function command_config, command_config_apply, command_config_rollback, command_drain,
	command_undrain, command_partition, command_partition_export, command_path,
	command_quarantine_clear, command_retrain;
command_function command_history, command_link_hosts, command_members, command_routes,
	command_services, command_traffic;
command_function command_baseline_accept, command_baseline_load, command_cabling;

/* A control handler, whose context is the daemon. */
void commands_run(void *context, struct control_client *client, const char *command,
		  const json_t *request);
