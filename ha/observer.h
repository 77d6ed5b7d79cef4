/*
 * All that a twin is with observe_only: it follows a fabric that another SM runs, and watches that
 * SM. It has no role and no peer, and a state of its own, which is never stored.
 */
#pragma once

#include "ha/twin.h"
#include "sm/observe/fabric_poll.h"

#define OBSERVER_TEXT "twinsm only observes here, and will never become master"

/* The pointers are borrowed. */
struct observer *observer_new(struct runtime *runtime, const struct config *config,
			      uint64_t own_guid);
void observer_free(struct observer *observer);
void observer_receive_mad(struct observer *observer, const struct mad_packet *packet);
void observer_config_changed(struct observer *observer);

const struct state *observer_state(const struct observer *observer);
struct readers *observer_readers(const struct observer *observer);
struct fabric_poll *observer_poll(const struct observer *observer);
struct twin_status observer_status(const struct observer *observer);
/* What the master last said of itself, or NULL if there is none. */
const struct sm_info *observer_master(const struct observer *observer);
