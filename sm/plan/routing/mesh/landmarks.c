#include "sm/plan/routing/mesh/landmarks.h"

enum {
	WORDS = 4,
	LANDMARKS = 64 * WORDS,
};

struct landmark_set {
	uint64_t words[WORDS];
};

/* Both by channel. A landmark is in its own sets. */
struct landmarks {
	struct landmark_set *before, *after;
};

static void set_add(struct landmark_set *restrict set, const struct landmark_set *restrict more)
{
	for (unsigned i = 0; i < WORDS; i++)
		set->words[i] |= more->words[i];
}

/* Evenly among the channels that turns follow, since a path passes all ranks between its ends. */
static struct landmark_set *choose(const struct turn_graph *graph, const uint32_t *sorted)
{
	struct landmark_set *sets = g_new0(struct landmark_set, graph->size);
	g_autofree uint32_t *used = g_new(uint32_t, graph->size);
	uint64_t count = 0;

	for (uint32_t i = 0; i < graph->size; i++)
		if (!port_mask_is_empty(&graph->turns[sorted[i]]))
			used[count++] = sorted[i];
	for (unsigned i = 0; count && i < LANDMARKS; i++)
		sets[used[i * count / LANDMARKS]].words[i / 64] |= UINT64_C(1) << i % 64;
	return sets;
}

struct landmarks *landmarks_new(const struct turn_graph *graph, const uint32_t *sorted)
{
	struct landmarks *landmarks = g_new(struct landmarks, 1);
	struct landmark_set *before = choose(graph, sorted);
	struct landmark_set *after = g_memdup2(before, graph->size * sizeof(*before));

	for (uint32_t i = 0; i < graph->size; i++) {
		uint32_t rising = sorted[i], falling = sorted[graph->size - 1 - i];

		EACH_PORT_IN(port, &graph->turns[rising])
			set_add(&before[graph->first_after[rising] + port], &before[rising]);
		EACH_PORT_IN(port, &graph->turns[falling])
			set_add(&after[falling], &after[graph->first_after[falling] + port]);
	}
	*landmarks = (struct landmarks){ before, after };
	return landmarks;
}

void landmarks_free(struct landmarks *landmarks)
{
	g_free(landmarks->before);
	g_free(landmarks->after);
	g_free(landmarks);
}

bool landmarks_show_path(const struct landmarks *landmarks, uint32_t from, uint32_t to)
{
	uint64_t between = 0;

	for (unsigned i = 0; i < WORDS; i++)
		between |= landmarks->after[from].words[i] & landmarks->before[to].words[i];
	return between;
}
