/*
 * Expires services. The state holds no clocks, so the deadlines are the master's own. It lowers
 * the stored lease now and then, and its successor counts from there.
 */
#pragma once

#include "sm/base/runtime.h"
#include "sm/model/state.h"

/* Starts the lease of every service in the state. */
struct leases *leases_new(struct runtime *runtime, struct state *state);
void leases_free(struct leases *leases);
/* Counts the service's lease from now. */
void leases_renew(struct leases *leases, const struct service_record *service);
void leases_forget(struct leases *leases, const struct service_record *service);
