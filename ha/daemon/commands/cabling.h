/* Those who wait for `cabling`. A worker judges a copy of the topology, for one of them at a time.
 */
#pragma once

#include "ha/daemon/daemon.h"

struct cabling_queue *cabling_queue_new(struct daemon *daemon);
/* Refuses those who still wait. */
void cabling_queue_free(struct cabling_queue *queue);
