/* `twinsm --plan`: what a first start would change, from the live fabric or from a dump of it. */
#pragma once

#include "sm/config/config.h"

struct plan_request {
	const char *dump_path;	  /* NULL for the live fabric */
	const GPtrArray *without; /* as port_lookup takes them */
	const char *lfts_path;	  /* where to write the routes, or NULL */
	bool as_json;
};

struct live_fabric;

/* For a dry run: with a clock and no log. It can send only while a fabric is given and being read.
 */
struct runtime *plan_runtime_new(struct live_fabric *fabric);

/* Prints the plan, and returns the exit status. */
int plan_print(const struct config *config, const struct plan_request *request);
