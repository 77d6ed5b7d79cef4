/*
 * Frames from a peer that has the key and has gone wrong. The input is a row of frames, each after
 * a preface, and each is slipped into the stream ahead of a true one.
 */
#include "ha/peer.h"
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

struct forgery {
	const struct preface *preface;
	const uint8_t *frame;
	size_t size;
};

/* Steps from one that is all zero to the first, and so on. Returns false after the last. */
static bool next_forgery(struct forgery *forgery, const uint8_t *data, size_t size)
{
	const uint8_t *at = forgery->frame ? forgery->frame + forgery->size : data;
	const struct preface *preface = (const void *)at;
	size_t left = data + size - at;

	if (left < sizeof *preface)
		return false;
	*forgery = (struct forgery){ preface, at + sizeof *preface,
				     MIN((size_t)(preface->size_high << 8 | preface->size_low),
					 left - sizeof *preface) };
	return true;
}

static void forge(struct forger *forger, unsigned receiver, unsigned place)
{
	for (struct forgery next = { 0 }; next_forgery(&next, forger->data, forger->size);)
		if (next.preface->receiver % 2 == receiver && next.preface->place == place) {
			slip_in(&forger->sim->heads[receiver], next.frame, next.size);
			forger->has_forged = true;
		}
}

/* A twin treats all frames alike that are no protobuf, or have no body. */
static bool are_all_frames(const uint8_t *data, size_t size)
{
	bool are_frames = true;

	for (struct forgery next = { 0 }; are_frames && next_forgery(&next, data, size);) {
		Pb__Frame *frame = pb__frame__unpack(NULL, next.size, next.frame);

		are_frames = frame && frame->body_case != PB__FRAME__BODY__NOT_SET;
		pb__frame__free_unpacked(frame, NULL);
	}
	return are_frames;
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
	if (size >= sizeof(struct preface) &&
	    (are_all_frames(data, size) || is_in_sample(data, size, 256)))
		play(scene_of(data[0]), data, size);
	return 0;
}
