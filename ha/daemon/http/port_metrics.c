#include "ha/daemon/http/port_metrics.h"

/* The values are the devices' own, so a series goes on unbroken from one master to the next. */
static const struct family {
	const char *name, *help;
	enum traffic_counter counter;
	unsigned scale;
} families[] = {
	{ "twinsm_port_transmit_data_bytes_total", "PortXmitData, in bytes.", COUNT_XMIT_DATA,
	  PMA_BYTES_PER_WORD },
	{ "twinsm_port_transmit_packets_total", "PortXmitPkts.", COUNT_XMIT_PACKETS, 1 },
	{ "twinsm_port_transmit_wait_total", "PortXmitWait, in ticks.", COUNT_XMIT_WAIT, 1 },
};

struct port_metrics {
	struct cursor cursor;
	unsigned family;
	uint64_t next_guid; /* zero at the head of a family */
};

static void add_node(GString *text, const struct family *family, const struct traffic *traffic,
		     const struct node *node)
{
	uint64_t total;

	EACH_PORT(port, node)
		if (traffic_total(traffic, port, family->counter, &total))
			g_string_append_printf(
				text, "%s{guid=\"" GUID_FORMAT "\",port=\"%u\"} %" PRIu64 "\n",
				family->name, node->record.guid, port->number,
				total * family->scale);
}

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct port_metrics *metrics = (struct port_metrics *)cursor;
	const struct family *family = &families[metrics->family];
	const struct traffic *traffic = daemon_traffic(daemon);
	const struct node *node =
		guid_tree_ceiling(twin_state(daemon->twin)->nodes, metrics->next_guid);

	if (!traffic)
		return false;
	if (!metrics->next_guid)
		g_string_append_printf(text, "# HELP %s %s\n# TYPE %s counter\n", family->name,
				       family->help, family->name);
	if (node)
		add_node(text, family, traffic, node);
	metrics->next_guid = node ? node->record.guid + 1 : 0;
	return metrics->next_guid || ++metrics->family < G_N_ELEMENTS(families);
}

struct cursor *port_metrics_new(void)
{
	struct port_metrics *metrics = g_new(struct port_metrics, 1);

	*metrics = (struct port_metrics){ .cursor = { next, cursor_free } };
	return &metrics->cursor;
}
