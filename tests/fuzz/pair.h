/* A simulated pair on a small fabric, for the targets that need a twin at work. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/sim/sim.h"

/*
 * An input picks one. Each is short, on two switches, and follows an undisturbed cold start, so
 * that many inputs can be tried. The last is all the others in a row, on a tree.
 */
enum scene {
	SCENE_COLD_START,
	SCENE_AT_REST, /* for as long as it takes to read the port counters */
	SCENE_PULLED_CABLE,
	SCENE_HANDOVER,
	SCENE_CRASH,
	SCENE_ALL,
};

/* Few values stand for the last, which is the slowest by far. */
static inline enum scene scene_of(uint8_t choice)
{
	return choice == SCENE_ALL ? SCENE_ALL : choice % SCENE_ALL;
}

/*
 * Nothing is started. The simulator's promises are off, since they assume honest devices and peers:
 * what counts here is that a twin neither crashes, hangs nor leaks.
 */
struct sim *pair_new(enum scene scene);
/* Requires that all that the twins logged is printable. */
void pair_free(struct sim *sim);
/* Whether either twin has logged this text. */
bool pair_has_logged(const struct sim *sim, const char *text);

/* `between` is called before each event of the scene. */
void pair_play(struct sim *sim, enum scene scene, void (*between)(void *context), void *context);
