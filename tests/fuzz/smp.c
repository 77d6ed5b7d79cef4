/*
 * SMPs, traps and port counters, from devices that lie. The input is a row of MADs. Each gives its
 * status and data to messages of its class, method and attribute as they reach a twin. Its TID
 * tells which of them: how many to pass over first, and how many to change then. The first
 * one's also picks the scene.
 */
#include "tests/fuzz/pair.h"
#include "tests/sim/packet.h"
#include "tests/unit/seeds.h"

#include <string.h>

enum {
	STATUS_AT = 4,
	SKIP_AT = 8,
	COUNT_AT = 9,
	LENGTH_AT = 10,
	SCENE_AT = 11,
	MODIFIER_AT = 20,
	DATA_AT = 64,
	MAX_LIES = 8,
	SEEDS_PER_ATTRIBUTE = 3,
};

struct lie {
	const uint8_t *bytes;
	struct mad_header header;
	unsigned chances;
	bool is_told;
};

struct liar {
	struct sim *sim;
	enum scene scene;
	struct lie lies[MAX_LIES];
	size_t count;
	unsigned seen[UINT8_MAX + 1]; /* by attribute */
	struct tap {
		struct agent agent, *twin;
		struct liar *liar;
	} taps[2];
};

static void tell(struct lie *lie, struct packet *packet)
{
	const struct mad_header *header = &packet->header;
	bool is_request = !packet_is_response(packet);

	if (header->mgmt_class != lie->header.mgmt_class || header->method != lie->header.method ||
	    header->attribute != lie->header.attribute ||
	    lie->chances++ - lie->bytes[SKIP_AT] > lie->bytes[COUNT_AT])
		return;
	/* The kernel has checked the route, and a response with another modifier is not heard. */
	memcpy(packet->bytes + STATUS_AT, lie->bytes + STATUS_AT, 2);
	if (is_request)
		memcpy(packet->bytes + MODIFIER_AT, lie->bytes + MODIFIER_AT, 4);
	memcpy(packet->bytes + DATA_AT, lie->bytes + DATA_AT,
	       packet_is_smp(packet) ? SMP_DATA_SIZE : MAD_SIZE - DATA_AT);
	packet->length = MAD_SIZE - lie->bytes[LENGTH_AT];
	lie->is_told = true;
}

static void save_as_seed(const struct packet *packet, enum scene scene)
{
	uint8_t bytes[MAD_SIZE];

	memcpy(bytes, packet->bytes, sizeof bytes);
	memset(bytes + SKIP_AT, 0, sizeof packet->header.tid);
	bytes[SCENE_AT] = scene;
	seed_save("smp", bytes, sizeof bytes);
}

static bool intercept(void *context, struct packet *packet)
{
	struct tap *tap = context;

	if (packet->header.mgmt_class != CLASS_SA) {
		if (tap->liar->seen[(uint8_t)packet->header.attribute]++ < SEEDS_PER_ATTRIBUTE)
			save_as_seed(packet, tap->liar->scene);
		for (size_t i = 0; i < tap->liar->count; i++)
			tell(&tap->liar->lies[i], packet);
	}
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

static void play(enum scene scene, const uint8_t *data, size_t size)
{
	struct liar liar = { pair_new(scene), scene, .count = MIN(size / MAD_SIZE, MAX_LIES) };

	for (size_t i = 0; i < liar.count; i++) {
		liar.lies[i].bytes = data + i * MAD_SIZE;
		wire_decode(&mad_header_layout, liar.lies[i].bytes, &liar.lies[i].header);
	}
	pair_play(liar.sim, scene, tap_ports, &liar);
	if (liar.lies[0].is_told)
		count_outcome(!pair_has_logged(liar.sim, "mad_malformed"));
	pair_free(liar.sim);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (enum scene scene = 0; !size && scene <= SCENE_ALL; scene++)
		play(scene, data, size);
	if (size >= MAD_SIZE)
		play(scene_of(data[SCENE_AT]), data, size);
	return 0;
}
