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

/* Aborts unless a terminal would show the text as it is. */
void require_printable(const char *text);
