/*
 * These read a member of a request, which is text as it was typed. One that is missing leaves the
 * result alone. For one that is wrong they refuse the client, and return false.
 */
#pragma once

#include "ha/daemon/control_client.h"
#include "ha/daemon/daemon.h"

bool request_number(struct control_client *client, const json_t *request, const char *name,
		    uint64_t *number);
bool request_port(const struct daemon *daemon, struct control_client *client, const json_t *request,
		  const char *name, const struct port **port);
