/* Reads the configuration again on a worker, and applies all of it or none. */
#pragma once

#include "ha/daemon/daemon.h"

/* Logs the warnings about the configuration that the daemon starts with. */
struct reloader *reloader_new(struct daemon *daemon);
/* Only once the loop has run out. */
void reloader_free(struct reloader *reloader);

void reloader_start(struct reloader *reloader);
