/* The fuzzers start from the inputs that the tests make. */
#pragma once

#include <stddef.h>

/* Writes the input to $TWINSM_SEEDS/TARGET/, if that variable is set. */
void seed_save(const char *target, const void *bytes, size_t size);
