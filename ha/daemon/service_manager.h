/* Tells systemd how the daemon is. Outside systemd it does nothing. */
#pragma once

#include "ha/daemon/daemon.h"

struct service_manager *service_manager_new(struct daemon *daemon);
/* Free it once the loop has run out. */
void service_manager_close(struct service_manager *manager);
void service_manager_free(struct service_manager *manager);

/* A standby is ready too. From here on the loop feeds the watchdog, so that a hang shows. */
void service_manager_ready(struct service_manager *manager);
void service_manager_stopping(struct service_manager *manager);
