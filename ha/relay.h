/*
 * SA requests, wherever the master is. One that reaches the standby is passed on, and the master
 * answers it from its own port: a client matches a reply by its TID, not by who sent it.
 */
#pragma once

#include "ha/master.h"

struct relay *relay_new(const struct ha *ha);
void relay_free(struct relay *relay);

/* In each of these, `master` is NULL unless we are master. */

/* A MAD of the SA's class, from the fabric. */
void relay_take(struct relay *relay, struct master *master, const struct mad_packet *packet);
/* A request from the peer. */
void relay_receive(struct relay *relay, struct master *master, const Pb__Relay *frame);
/* Releases what a handover has held, as far as the limit allows. A tick renews that. */
void relay_step(struct relay *relay, struct master *master, bool is_tick);

void relay_discard(struct relay *relay);
