/* Seeks a credit loop in the installed multicast trees and unicast routes together, on a worker. */
#pragma once

#include "sm/fabric/subnet.h"

/* `loop` names the links of one, or is NULL. It is NULL too if unicast has a loop of its own. */
struct tree_check *tree_check_new(struct subnet *subnet,
				  void (*checked)(void *context, const char *loop), void *context);
void tree_check_free(struct tree_check *check);

/* Has one begin, now or after a pause since the last. */
void tree_check_request(struct tree_check *check);
