/* What a fuzz target is. libFuzzer calls it, and so does replay.c in an ordinary build. */
#pragma once

#include "sm/base/util.h"

/* Aborts if the input breaks something, and otherwise returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A target calls this when its parser has taken or refused an input. */
void count_outcome(bool is_accepted);

extern struct outcomes {
	unsigned accepted, refused;
} outcomes;

/*
 * Whether an input gets the work that costs much and seldom finds more: all do, or with
 * TWINSM_FUZZ_SAMPLE set one in so many, by its hash. tests/fuzz/run searches with that, and then
 * replays without it.
 */
bool is_in_sample(const uint8_t *data, size_t size, unsigned one_in);

/* Aborts unless a terminal would show the text as it is. */
void require_printable(const char *text);
