/* How many SMPs may be in flight. VL15 has no flow control, so only loss tells of too many. */
#pragma once

#include "sm/base/util.h"

enum {
	CONGESTION_FLOOR = 4, /* OpenSM's fixed window, which every switch is known to bear */
	CONGESTION_START = 8,
};

struct congestion {
	unsigned size;
	uint64_t halved_us; /* zero: no loss is remembered */
	uint64_t grown_us;
};

/* An SMP was answered while the window was full. A loss may take `timeout_us` to show. */
void congestion_grow(struct congestion *congestion, unsigned ceiling, uint64_t timeout_us,
		     uint64_t now_us);
/* An SMP to an agent that answers was lost, as one of `load`. Returns whether the size fell. */
bool congestion_note_loss(struct congestion *congestion, unsigned load, uint64_t sent_us,
			  uint64_t now_us);
