#include "sm/program/spare_pkeys.h"

#include "sm/model/port_id.h"
#include "sm/plan/pkey_slots.h"
#include "sm/program/port_task.h"

/* Firmware that looks for a change only now and then would miss a key that went at once. */
#define STAY_US US_PER_S

enum {
	PORTS_PER_STEP = 1024
};

struct spare {
	struct port_id id;
	uint64_t due_us;
	GList link;
};

struct spare_pkeys {
	struct port_writer *writer;
	GHashTable *by_port;
	GQueue queue; /* earliest first */
	struct timer timer;
	bool is_taking_out; /* the writer may not have finished that */
};

static void take_out(void *context)
{
	struct spare_pkeys *spares = context;
	const struct subnet *subnet = spares->writer->subnet;
	uint64_t now_us = runtime_now_us(subnet_runtime(subnet));

	for (unsigned i = 0; spares->queue.length; i++) {
		struct spare *spare = g_queue_peek_head(&spares->queue);
		const struct port *port = state_port_by_id(subnet_state(subnet), spare->id);

		if (spare->due_us > now_us || i == PORTS_PER_STEP) {
			timer_start(&spares->timer, MAX(spare->due_us, now_us) - now_us);
			return;
		}
		g_queue_unlink(&spares->queue, &spare->link);
		g_hash_table_remove(spares->by_port, &spare->id);
		spares->is_taking_out = true;
		if (port)
			port_writer_request_at(spares->writer, port, PORT_OP_PKEYS, SMP_AUDIT);
	}
}

void spare_pkeys_add(struct spare_pkeys *spares, const struct port *port)
{
	struct port_id id = port_id_of(port);
	struct spare *spare = g_hash_table_lookup(spares->by_port, &id);

	if (spare) {
		g_queue_unlink(&spares->queue, &spare->link);
	} else {
		spare = g_new(struct spare, 1);
		*spare = (struct spare){ id, .link.data = spare };
		g_hash_table_insert(spares->by_port, &spare->id, spare);
	}
	spare->due_us = runtime_now_us(subnet_runtime(spares->writer->subnet)) + STAY_US;
	g_queue_push_tail_link(&spares->queue, &spare->link);
	timer_start_within(&spares->timer, STAY_US);
}

bool spare_pkeys_has(const struct spare_pkeys *spares, const struct port *port)
{
	struct port_id id = port_id_of(port);

	return g_hash_table_contains(spares->by_port, &id);
}

bool spare_pkeys_may_be_held(struct spare_pkeys *spares)
{
	spares->is_taking_out &= port_writer_has_pending(spares->writer, PORT_OP_PKEYS);
	return spares->queue.length || spares->is_taking_out ||
	       port_writer_has_pending(spares->writer, PORT_OP_PKEY_EVENT);
}

uint16_t spare_pkey_of(const struct subnet *subnet)
{
	return pkey_spare(subnet_config(subnet), subnet_state(subnet));
}

struct spare_pkeys *spare_pkeys_new(struct port_writer *writer)
{
	struct spare_pkeys *spares = g_new(struct spare_pkeys, 1);

	*spares = (struct spare_pkeys){ writer, .by_port = port_table_new(g_free),
					.is_taking_out = true };
	timer_init(&spares->timer, subnet_runtime(writer->subnet), take_out, spares);
	writer->spare_pkeys = spares;
	return spares;
}

void spare_pkeys_free(struct spare_pkeys *spares)
{
	timer_stop(&spares->timer);
	g_hash_table_unref(spares->by_port);
	g_free(spares);
}
