/* The performance agent. Other tools read its counters too, so an SM that resets them fails the
 * run. */
#include "tests/sim/sma.h"

enum {
	CLASS_PORT_INFO = 0x01,
	PORT_COUNTERS = 0x12,
	PORT_COUNTERS_EXTENDED = 0x1d,
	STATUS_BUSY = 1,
	WORDS_PER_PACKET = 1000,
};

static unsigned shown(const struct sim_port *port, enum port_counter counter)
{
	return MIN(port->errors[counter], port_counter_max(counter));
}

static uint64_t count_now(const struct sim_port *port, const struct running_count *count)
{
	uint64_t elapsed_us = port->device->fabric->world->now_us - count->since_us;

	return count->total + (uint64_t)((double)count->per_s * (double)elapsed_us / US_PER_S);
}

/* Data and packets, sent and received, in fields of that many bytes. */
static void store_traffic(const struct sim_port *port, uint8_t *at, size_t size)
{
	uint64_t sent = count_now(port, &port->sent_words);
	uint64_t received = port->far ? count_now(port, &port->far->sent_words) : 0;
	const uint64_t values[] = { sent, received, sent / WORDS_PER_PACKET,
				    received / WORDS_PER_PACKET };

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		bytes_store(at + i * size, size,
			    size == 4 ? MIN(values[i], UINT32_MAX) : values[i]);
}

static void store_port_counters(const struct sim_port *port, uint8_t *data)
{
	bytes_store(data + 4, 2, shown(port, COUNT_SYMBOL_ERRORS));
	data[6] = shown(port, COUNT_LINK_RECOVERIES);
	data[7] = shown(port, COUNT_LINK_DOWNED);
	bytes_store(data + 8, 2, shown(port, COUNT_RECEIVE_ERRORS));
	bytes_store(data + 10, 2, shown(port, COUNT_REMOTE_ERRORS));
	bytes_store(data + 12, 2, shown(port, COUNT_RELAY_ERRORS));
	bytes_store(data + 14, 2, shown(port, COUNT_TRANSMIT_DISCARDS));
	data[19] = shown(port, COUNT_INTEGRITY_ERRORS) << 4 | shown(port, COUNT_BUFFER_OVERRUNS);
	store_traffic(port, data + 24, 4);
	if (!port->device->pma.lacks_wait)
		bytes_store(data + 40, 4, MIN(count_now(port, &port->waits), UINT32_MAX));
}

static uint16_t redirect(struct packet *packet, const struct pma_redirection *to)
{
	uint8_t *data = smp_data(packet);

	packet->header.attribute = CLASS_PORT_INFO;
	bytes_store(data + 28, 2, to->lid);
	bytes_store(data + 30, 2, to->pkey);
	bytes_store(data + 32, 4, to->qpn);
	bytes_store(data + 36, 4, 0x80010000);
	return STATUS_REDIRECT;
}

static uint16_t read_counters(struct packet *packet)
{
	const struct device *device = packet->to->device;
	const struct pma_model *pma = &device->pma;
	unsigned attribute = packet->header.attribute;
	uint8_t *data = smp_data(packet);

	if (packet->header.method != METHOD_GET)
		return sma_reject(packet, "the counters are not the SM's to reset");
	if (pma->is_busy)
		return STATUS_BUSY;
	if (pma->redirection.qpn &&
	    (packet->to_qpn != pma->redirection.qpn || pma->redirects_for_ever))
		return redirect(packet, &pma->redirection);
	if (attribute == CLASS_PORT_INFO && !pma->lacks_class_port_info) {
		bytes_store(data + 2, 2, !pma->lacks_extended << 9 | !pma->lacks_wait << 12);
		bytes_store(data + 4, 4, !pma->lacks_extended_wait << 6);
		return 0;
	}
	if (attribute != PORT_COUNTERS &&
	    (attribute != PORT_COUNTERS_EXTENDED || pma->lacks_extended || pma->refuses_extended))
		return STATUS_UNSUPPORTED_ATTRIBUTE;
	if (data[1] > device->port_count)
		return STATUS_INVALID_FIELD;

	const struct sim_port *port = &device->ports[data[1]];

	if (attribute == PORT_COUNTERS) {
		store_port_counters(port, data);
		return 0;
	}
	store_traffic(port, data + 8, 8);
	if (!pma->lacks_extended_wait)
		bytes_store(data + 168, 8, count_now(port, &port->waits));
	return 0;
}

void pma_serve(struct packet *packet)
{
	struct pma_model *pma = &packet->to->device->pma;

	pma->queries++;
	if (pma->is_silent)
		g_free(packet);
	else
		packet_answer(packet, read_counters(packet));
}
