/*
 * SMPs, traps and port counters, from devices that lie. The input's first byte picks the scene, and
 * a row of lies follows. Each changes a few bytes of true messages as they reach a twin. A run of
 * the pair is costly, so every bit of the input has an effect.
 */
#include "tests/fuzz/pair.h"
#include "tests/sim/packet.h"
#include "tests/unit/seeds.h"

enum {
	STATUS_AT = 4,
	MODIFIER_AT = 20,
	DATA_AT = 64,
	MAX_LIES = 32,
	MAX_KINDS = 64,
};

/* What a lie changes. The other values stand for an offset into the data. */
enum {
	PLACE_STATUS = 0xfd,
	PLACE_MODIFIER,
	PLACE_LENGTH,
};

struct lie {
	uint8_t kind;
	uint8_t first, more; /* which messages of that kind: one, and how many after it */
	uint8_t place;
	uint8_t flips[4];
};

/* The kinds of message that a scene has if nobody lies. */
struct census {
	struct kind {
		uint32_t key; /* class, method and attribute */
		unsigned messages;
	} kinds[MAX_KINDS];
	unsigned count;
};

static struct census censuses[SCENE_ALL + 1];

struct liar {
	struct sim *sim;
	const struct census *census;
	const struct lie *lies;
	size_t count;
	struct census seen;
	struct tap {
		struct agent agent, *twin;
		struct liar *liar;
	} taps[2];
};

static void flip(uint8_t *bytes, size_t room, const struct lie *lie)
{
	for (size_t i = 0; i < MIN(room, sizeof lie->flips); i++)
		bytes[i] ^= lie->flips[i];
}

/* The kernel has checked the route, and a response with another modifier is not heard. */
static void tell(const struct lie *lie, struct packet *packet)
{
	size_t size = packet_is_smp(packet) ? SMP_DATA_SIZE : MAD_SIZE - DATA_AT;
	size_t offset = lie->place % size;

	if (lie->place == PLACE_STATUS)
		flip(packet->bytes + STATUS_AT, 2, lie);
	else if (lie->place == PLACE_MODIFIER && !packet_is_response(packet))
		flip(packet->bytes + MODIFIER_AT, 4, lie);
	else if (lie->place == PLACE_LENGTH)
		packet->length = MAD_SIZE - lie->flips[0];
	else
		flip(packet->bytes + DATA_AT + offset, size - offset, lie);
}

/* Returns how many of its kind came before. */
static unsigned count_message(struct census *census, uint32_t key)
{
	unsigned i = 0;

	while (i < census->count && census->kinds[i].key != key)
		i++;
	g_assert_cmpuint(i, <, MAX_KINDS);
	census->count = MAX(census->count, i + 1);
	census->kinds[i].key = key;
	return census->kinds[i].messages++;
}

static void lie_about(struct liar *liar, struct packet *packet)
{
	const struct mad_header *header = &packet->header;
	uint32_t key =
		(uint32_t)header->mgmt_class << 24 | header->method << 16 | header->attribute;
	unsigned before = count_message(&liar->seen, key);

	for (const struct lie *lie = liar->lies; lie < liar->lies + liar->count; lie++) {
		const struct kind *kind = &liar->census->kinds[lie->kind % liar->census->count];

		if (kind->key == key && before - lie->first % kind->messages <= lie->more)
			tell(lie, packet);
	}
}

static bool intercept(void *context, struct packet *packet)
{
	struct tap *tap = context;

	if (packet->header.mgmt_class != CLASS_SA)
		lie_about(tap->liar, packet);
	return tap->twin->receive(tap->twin->context, packet);
}

static void tap_ports(void *context)
{
	struct liar *liar = context;

	for (unsigned i = 0; i < 2; i++) {
		struct agent **agent = &liar->sim->heads[i].port->agent;
		struct tap *tap = &liar->taps[i];

		if (*agent && *agent != &tap->agent) {
			*tap = (struct tap){ { tap, intercept }, *agent, liar };
			*agent = &tap->agent;
		}
	}
}

static struct census play(enum scene scene, const struct lie *lies, size_t count)
{
	struct liar liar = { pair_new(scene), &censuses[scene], lies, .count = count };

	pair_play(liar.sim, scene, tap_ports, &liar);
	if (count)
		count_outcome(!pair_has_logged(liar.sim, "mad_malformed"));
	pair_free(liar.sim);
	return liar.seen;
}

static void save_seeds(enum scene scene)
{
	static const uint8_t places[] = { 0, PLACE_STATUS, PLACE_LENGTH };

	for (unsigned kind = 0; kind < censuses[scene].count; kind++) {
		struct {
			uint8_t scene;
			struct lie lie;
		} seed = { scene,
			   { kind, .place = places[(scene + kind) % sizeof places], { 0xf0, 4 } } };

		seed_save("smp", &seed, sizeof seed);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct lie none = { 0 };

	for (enum scene scene = 0; scene <= SCENE_ALL; scene++)
		if (!censuses[scene].count) {
			censuses[scene] = play(scene, &none, 0);
			save_seeds(scene);
		}
	if (size > sizeof(struct lie))
		play(scene_of(data[0]), (const struct lie *)(data + 1),
		     MIN((size - 1) / sizeof(struct lie), MAX_LIES));
	return 0;
}
