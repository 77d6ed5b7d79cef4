/* The HTTP API for partitions: who may call, how often, and what a call does to the twin. */
#pragma once

#include "ha/daemon/daemon.h"

/* Returns NULL and sets *error, to be freed, if it cannot listen. */
struct api *api_open(struct daemon *daemon, char **error);
/* After the twin, the forwarder and the listings have given their last answers. */
void api_close(struct api *api);
