#include "tests/sim/world.h"

#include <assert.h>
#include <stdio.h>
#include <unistd.h>

void world_init(struct world *world, uint64_t seed, unsigned trace_level)
{
	*world = (struct world){ .seed = seed,
				 .random_state = mix64(seed + 1),
				 .heap = g_ptr_array_new(),
				 .trace_level = trace_level };
	g_ptr_array_add(world->heap, NULL);
}

static struct event *event_at(const struct world *world, unsigned place)
{
	return world->heap->pdata[place];
}

void world_end(struct world *world)
{
	for (unsigned place = 1; place < world->heap->len; place++) {
		struct event *event = event_at(world, place);

		event->place = 0;
		if (event->owns_context)
			g_free(event->context);
	}
	g_clear_pointer(&world->heap, g_ptr_array_unref);
}

static bool is_sooner(const struct event *a, const struct event *b)
{
	return a->due_us != b->due_us ? a->due_us < b->due_us : a->ticket < b->ticket;
}

static void put(struct event *event, unsigned place)
{
	event->world->heap->pdata[place] = event;
	event->place = place;
}

static void sift(struct event *event, unsigned place)
{
	struct world *world = event->world;

	for (; place > 1 && is_sooner(event, event_at(world, place / 2)); place /= 2)
		put(event_at(world, place / 2), place);
	for (unsigned child; (child = 2 * place) < world->heap->len; place = child) {
		if (child + 1 < world->heap->len &&
		    is_sooner(event_at(world, child + 1), event_at(world, child)))
			child++;
		if (!is_sooner(event_at(world, child), event))
			break;
		put(event_at(world, child), place);
	}
	put(event, place);
}

void event_init(struct event *event, struct world *world, void (*run)(void *context), void *context)
{
	*event = (struct event){ .world = world, .run = run, .context = context };
}

void event_start(struct event *event, uint64_t delay_us)
{
	struct world *world = event->world;

	event->due_us = world->now_us + delay_us;
	event->ticket = ++world->last_ticket;
	if (!event->place) {
		event->place = world->heap->len;
		g_ptr_array_add(world->heap, event);
	}
	sift(event, event->place);
}

void event_stop(struct event *event)
{
	if (!event->place)
		return;

	GPtrArray *heap = event->world->heap;
	struct event *last = g_ptr_array_steal_index_fast(heap, heap->len - 1);

	if (last != event)
		sift(last, event->place);
	event->place = 0;
}

void world_step(struct world *world)
{
	assert(world->heap->len > 1);

	struct event *event = event_at(world, 1);

	event_stop(event);
	world->now_us = event->due_us;
	world->history = mix64(world->history ^ world->now_us);
	event->run(event->context);
}

uint64_t world_next_us(const struct world *world)
{
	return world->heap->len > 1 ? event_at(world, 1)->due_us : UINT64_MAX;
}

void world_run(struct world *world, uint64_t duration_us)
{
	uint64_t end_us = world->now_us + duration_us;

	while (world->heap->len > 1 && event_at(world, 1)->due_us <= end_us)
		world_step(world);
	world->now_us = MAX(world->now_us, end_us);
}

uint64_t random_below(struct world *world, uint64_t limit)
{
	assert(limit);
	world->random_state += UINT64_C(0x9e3779b97f4a7c15);
	return mix64(world->random_state) % limit;
}

uint64_t random_between(struct world *world, uint64_t low, uint64_t high)
{
	return low + random_below(world, high - low + 1);
}

bool random_chance(struct world *world, unsigned percent)
{
	return percent && random_below(world, 100) < percent;
}

void *random_item(struct world *world, const GPtrArray *items)
{
	return items->pdata[random_below(world, items->len)];
}

void world_print(const struct world *world, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	printf("%10.6f %s\n", (double)world->now_us / US_PER_S, text);
	fflush(stdout);
}

void world_fail(const struct world *world, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	world_print(world, "FAILED with seed %" PRIu64 ": %s", world->seed, text);
	_exit(1);
}
