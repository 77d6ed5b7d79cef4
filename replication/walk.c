#include "replication/walk.h"

enum {
	WORK_PER_STEP = 1024 /* facts and owners */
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

uint64_t walk_step(struct walk *walk, const struct state *state, const struct change_sink *sink)
{
	struct meter meter = { sink, 0 };

	while (state_list(state, walk->kind, &walk->owner,
			  &(struct change_sink){ count, &meter }) &&
	       walk->owner < UINT64_MAX) {
		walk->owner++;
		if (++meter.work >= WORK_PER_STEP)
			return walk->owner - 1;
	}
	walk_skip_kind(walk);
	return UINT64_MAX;
}
