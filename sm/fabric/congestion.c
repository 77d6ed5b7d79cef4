#include "sm/fabric/congestion.h"

#define LOSS_REMEMBERED_US (60 * US_PER_S)

enum {
	GROWTH_DIVISOR = 8
};

/* It doubles each round trip until the first loss. After that, each step waits for its result. */
void congestion_grow(struct congestion *congestion, unsigned ceiling, uint64_t timeout_us,
		     uint64_t now_us)
{
	if (!congestion->halved_us || now_us >= congestion->halved_us + LOSS_REMEMBERED_US) {
		congestion->size++;
	} else if (now_us >= congestion->grown_us + timeout_us) {
		congestion->size += MAX(congestion->size / GROWTH_DIVISOR, 1);
		congestion->grown_us = now_us;
	}
	congestion->size = MIN(congestion->size, ceiling);
}

bool congestion_note_loss(struct congestion *congestion, unsigned load, uint64_t sent_us,
			  uint64_t now_us)
{
	/* What was sent before the last halving says nothing of the present size. */
	if (load <= CONGESTION_FLOOR || sent_us <= congestion->halved_us)
		return false;
	congestion->size = MAX(MIN(congestion->size, load) / 2, CONGESTION_FLOOR);
	congestion->halved_us = congestion->grown_us = now_us;
	return true;
}
