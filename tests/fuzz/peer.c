/*
 * Frames from a peer that has the key and has gone wrong. The input is a row of frames, each after
 * a preface, and each is slipped into the stream ahead of a true one.
 */
#include "tests/fuzz/pair.h"
#include "tests/unit/seeds.h"

#include <string.h>

struct preface {
	uint8_t scene; /* only the first one counts */
	uint8_t receiver;
	uint8_t place; /* how many true frames go first */
	uint8_t size_high, size_low;
};

struct forger {
	struct sim *sim;
	enum scene scene;
	const uint8_t *data;
	size_t size;
	uint64_t last_due_us[2];
	unsigned places[2];
	bool has_forged;
	bool has_seed[UINT8_MAX + 1]; /* by size, which tells most kinds of frame apart */
};

static void slip_in(struct head *head, const uint8_t *frame, size_t size)
{
	struct segment *segment = g_malloc(sizeof *segment + size);

	*segment = (struct segment){ SEGMENT_FRAME, head->link->socket, .size = size };
	memcpy(segment->bytes, frame, size);
	head_take_segment(head, segment);
}

static void forge(struct forger *forger, unsigned receiver, unsigned place)
{
	for (size_t at = 0; at + sizeof(struct preface) <= forger->size;) {
		const struct preface *preface = (const void *)(forger->data + at);
		size_t size = preface->size_high << 8 | preface->size_low;

		at += sizeof *preface;
		size = MIN(size, forger->size - at);
		if (preface->receiver % 2 == receiver && preface->place == place) {
			slip_in(&forger->sim->heads[receiver], forger->data + at, size);
			forger->has_forged = true;
		}
		at += size;
	}
}

static void save_as_seed(const struct forger *forger, const struct segment *segment,
			 unsigned receiver)
{
	struct preface preface = { forger->scene, receiver, forger->places[receiver],
				   segment->size >> 8, segment->size };
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	g_byte_array_append(bytes, (const uint8_t *)&preface, sizeof preface);
	g_byte_array_append(bytes, segment->bytes, segment->size);
	seed_save("peer", bytes->data, bytes->len);
}

static void watch_link(void *context)
{
	struct forger *forger = context;

	for (unsigned i = 0; i < 2; i++) {
		const struct segment *next =
			g_queue_peek_head(&forger->sim->heads[i].link->incoming);

		if (!next || next->kind != SEGMENT_FRAME || next->due_us == forger->last_due_us[i])
			continue;
		forger->last_due_us[i] = next->due_us;
		if (!forger->has_seed[(uint8_t)next->size])
			save_as_seed(forger, next, i);
		forger->has_seed[(uint8_t)next->size] = true;
		forge(forger, i, forger->places[i]++);
	}
}

static void play(enum scene scene, const uint8_t *data, size_t size)
{
	struct forger forger = { pair_new(scene), scene, data, .size = size };

	pair_play(forger.sim, scene, watch_link, &forger);
	if (forger.has_forged)
		count_outcome(!pair_has_logged(forger.sim, "frame_malformed"));
	pair_free(forger.sim);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (enum scene scene = 0; !size && scene <= SCENE_ALL; scene++)
		play(scene, data, size);
	if (size >= sizeof(struct preface))
		play(scene_of(data[0]), data, size);
	return 0;
}
