/* SIGTERM and SIGINT stop the daemon, and a second one ends it at once. SIGHUP reloads. */
#pragma once

#include "ha/daemon/daemon.h"

struct signals *signals_new(struct daemon *daemon);
/* Free it once the loop has run out. */
void signals_close(struct signals *signals);
void signals_free(struct signals *signals);
