/* Sets of numbers, as arrays of ranges. NULL is the empty set. */
#pragma once

#include "sm/config/source.h"

void ranges_add(GArray **ranges, uint64_t first, uint64_t last);
/* Adds a list such as "1, 5-9", each number plus `base`. Reports a bad one. */
MUST_CHECK bool ranges_parse(GArray **ranges, const struct source *source, char *list,
			     uint64_t base, uint64_t max);
/* The same for P_Keys, whose membership bit is dropped. */
MUST_CHECK bool ranges_parse_pkeys(GArray **ranges, const struct source *source, char *list);
/* Makes the set ready for lookups, and returns a hash of its members. */
uint64_t ranges_finish(GArray *ranges);
bool ranges_contain(const GArray *ranges, uint64_t number);
void ranges_free(GArray *ranges);
