/* A simulated pair on a small fabric, for the targets that need a twin at work. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/sim/sim.h"

/*
 * Nothing is started. The simulator's promises are off, since they assume honest devices and peers:
 * what counts here is that a twin neither crashes, hangs nor leaks.
 */
struct sim *pair_new(void);
/* Requires that all that the twins logged is printable. */
void pair_free(struct sim *sim);
/* Whether either twin has logged this text. */
bool pair_has_logged(const struct sim *sim, const char *text);

/*
 * Plays a second or so in which most kinds of message are sent: a cold start, registrations, a
 * cable that is pulled, a handover and a crash. `between` is called before each event.
 */
void pair_play(struct sim *sim, void (*between)(void *context), void *context);
