#include "replication/iterator.h"

enum {
	WORK_PER_STEP = 1024 /* records and owners */
};

struct meter {
	const struct change_sink *sink;
	unsigned work;
};

static void count(void *context, const struct change *change)
{
	struct meter *meter = context;

	meter->work++;
	meter->sink->take(meter->sink->context, change);
}

uint64_t iterator_step(struct iterator *iterator, const struct state *state,
		       const struct change_sink *sink)
{
	struct meter meter = { sink, 0 };

	while (state_list(state, iterator->kind, &iterator->owner,
			  &(struct change_sink){ count, &meter }) &&
	       iterator->owner < UINT64_MAX) {
		iterator->owner++;
		if (++meter.work >= WORK_PER_STEP)
			return iterator->owner - 1;
	}
	iterator_skip_kind(iterator);
	return UINT64_MAX;
}
