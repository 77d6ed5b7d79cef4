#include "sm/health/pma_poll.h"

#include "sm/fabric/mad_client.h"
#include "sm/model/port_id.h"

/* Limits the rate, so a round of a large fabric may take longer than the interval. */
#define TICK_US (10 * US_PER_MS)
enum {
	QUERIES_PER_TICK = 20,
	QUERIES_IN_FLIGHT = 4,
	RETRIES = 3,	  /* the link that is worth reading may be the one that loses the query */
	REDIRECTIONS = 2, /* in a row */
	PORTS_PER_TICK = 4096,
};

struct query {
	struct mad_request mad;
	struct port_id id;
	enum pma_attribute attribute;
	unsigned redirections;
};

struct pma_poll {
	struct subnet *subnet;
	struct pma_reader reader;
	uint64_t interval_us;
	struct timer round, tick;

	uint64_t began_us;     /* zero between rounds */
	struct port_id cursor; /* the last port asked */
	bool has_ports_left;
	int budget; /* a port's further queries overdraw it */
	struct mad_client client;
};

static bool can_be_asked(const struct port *port)
{
	const struct endport *endport = management_port(port)->endport;

	/* The same firmware would have to answer. */
	if (management_port(port)->agent == AGENT_MUTE)
		return false;
	return port->far && port->info.state == PORT_ACTIVE && endport &&
	       endport->record.in_service;
}

static const struct port *next_port(struct pma_poll *poll)
{
	struct port_id *cursor = &poll->cursor;

	for (unsigned i = 0; i < PORTS_PER_TICK && poll->has_ports_left; i++) {
		const struct node *node =
			guid_tree_ceiling(subnet_state(poll->subnet)->nodes, cursor->node_guid);

		if (!node) {
			poll->has_ports_left = false;
		} else if (node->record.guid != cursor->node_guid) {
			*cursor = (struct port_id){ node->record.guid, 0 };
		} else if (cursor->number >= node->record.info.port_count) {
			*cursor = (struct port_id){ node->record.guid + 1, 0 };
			poll->has_ports_left = cursor->node_guid;
		} else if (can_be_asked(&node->ports[++cursor->number])) {
			return &node->ports[cursor->number];
		}
	}
	return NULL;
}

static const struct endport *own_endport(const struct pma_poll *poll)
{
	return state_endport(subnet_state(poll->subnet), subnet_own_guid(poll->subnet));
}

static void send_query(struct pma_poll *poll, struct query *query,
		       const struct mad_address *address)
{
	uint8_t bytes[MAD_SIZE];

	poll->budget--;
	query->mad.timeout_ms = subnet_config(poll->subnet)->transaction_timeout;
	pma_encode_get(query->attribute, query->id.number, bytes);
	mad_client_send(&poll->client, &query->mad, address, bytes);
}

static void send_to_agent(struct pma_poll *poll, struct query *query, const struct port *port)
{
	const struct mad_address address = gsi_address(
		own_endport(poll),
		state_lid_of(subnet_state(poll->subnet), management_port(port)->endport),
		subnet_config(poll->subnet)->sm_sl, PKEY_DEFAULT);

	query->redirections = 0;
	send_query(poll, query, &address);
}

static void ask(struct pma_poll *poll, const struct port *port, enum pma_attribute attribute)
{
	const struct query query = { { .retries = RETRIES }, port_id_of(port), attribute, 0 };

	if (attribute != PMA_NONE && can_be_asked(port))
		send_to_agent(poll, g_memdup2(&query, sizeof query), port);
}

static void ask_more(struct pma_poll *poll)
{
	const struct pma_reader *reader = &poll->reader;
	unsigned passed_over = 0;
	const struct port *port;

	while (poll->budget > 0 && poll->client.outstanding.length < QUERIES_IN_FLIGHT &&
	       passed_over < PORTS_PER_TICK && (port = next_port(poll))) {
		enum pma_attribute attribute = reader->first(reader->context, port);

		passed_over += attribute == PMA_NONE;
		ask(poll, port, attribute);
	}
	if (!poll->began_us || poll->has_ports_left || poll->client.outstanding.length)
		return;

	uint64_t duration_us = runtime_now_us(subnet_runtime(poll->subnet)) - poll->began_us;

	poll->began_us = 0;
	if (reader->round_ended)
		reader->round_ended(reader->context, duration_us);
}

static void on_timeout(void *context, struct mad_request *request, bool may_retry)
{
	struct pma_poll *poll = context;
	struct query *query = (struct query *)request;
	const struct port *port = state_port_by_id(subnet_state(poll->subnet), query->id);
	bool is_active = port && can_be_asked(port);

	if (is_active && request->timeouts == 1 && poll->reader.lost)
		poll->reader.lost(poll->reader.context, management_port(port));
	if (is_active && may_retry) {
		send_to_agent(poll, query, port);
		return;
	}
	counter_add(subnet_runtime(poll->subnet), poll->reader.failures, 1);
	/* The node's other ports are passed over, or one silent switch would hold up the round. */
	if (poll->cursor.node_guid == query->id.node_guid)
		poll->cursor.number = UINT8_MAX;
	g_free(query);
	ask_more(poll);
}

static void tick(void *context)
{
	struct pma_poll *poll = context;

	if (poll->has_ports_left)
		timer_start(&poll->tick, TICK_US);
	poll->budget = MIN(poll->budget, 0) + QUERIES_PER_TICK;
	ask_more(poll);
}

static void begin_round(void *context)
{
	struct pma_poll *poll = context;

	timer_start(&poll->round, poll->interval_us);
	if (poll->began_us)
		return;
	if (poll->reader.round_begins)
		poll->reader.round_begins(poll->reader.context);
	poll->began_us = runtime_now_us(subnet_runtime(poll->subnet));
	poll->cursor = (struct port_id){ 0 };
	poll->has_ports_left = true;
	poll->budget = 0;
	tick(poll);
}

/* The address serves one attempt. Remembered, it could outlive the LID, and reach another agent. */
static bool follow_redirection(struct pma_poll *poll, struct query *query, const uint8_t *data)
{
	const struct endport *own = own_endport(poll);
	struct pma_redirection to;

	if (query->redirections++ == REDIRECTIONS || !pma_decode_redirection(data, &to) || !own ||
	    endport_pkey_index(own, to.pkey) < 0)
		return false;

	struct mad_address address = gsi_address(own, to.lid, to.sl, to.pkey);

	address.qpn = to.qpn;
	send_query(poll, query, &address);
	return true;
}

/* A redirection may bear the AttributeID of the ClassPortInfo that it holds. */
static struct query *find_query(const struct pma_poll *poll, const struct mad_packet *packet)
{
	static const enum pma_attribute asked[] = { PMA_PORT_COUNTERS, PMA_PORT_COUNTERS_EXTENDED };
	struct mad_header header;

	if (packet->length < MAD_HEADER_SIZE)
		return NULL;
	wire_decode(&mad_header_layout, packet->bytes, &header);

	struct mad_request *request = mad_client_match(&poll->client, &header);

	for (size_t i = 0; !request && header.status & STATUS_REDIRECT && i < G_N_ELEMENTS(asked);
	     i++) {
		header.attribute = asked[i];
		request = mad_client_match(&poll->client, &header);
	}
	return (struct query *)request;
}

void pma_poll_receive(struct pma_poll *poll, const struct mad_packet *packet)
{
	struct query *query = find_query(poll, packet);

	if (!query)
		return;
	if (packet->timed_out) {
		mad_client_returned(&poll->client, &query->mad);
		return;
	}

	const struct port *port = state_port_by_id(subnet_state(poll->subnet), query->id);
	enum pma_answer answer = pma_judge(packet, query->attribute, query->id.number);
	const uint8_t *data = answer == PMA_ANSWERED || answer == PMA_REDIRECTED
				      ? packet->bytes + PMA_DATA_OFFSET
				      : NULL;

	mad_client_remove(&poll->client, &query->mad);
	if (answer == PMA_REDIRECTED && follow_redirection(poll, query, data))
		return;
	if (port && (answer == PMA_ANSWERED || answer == PMA_UNSUPPORTED))
		ask(poll, port,
		    poll->reader.answered(poll->reader.context, port, query->attribute, data));
	else
		counter_add(subnet_runtime(poll->subnet), poll->reader.failures, 1);
	g_free(query);
	ask_more(poll);
}

void pma_poll_begin_within(struct pma_poll *poll, uint64_t delay_us)
{
	if (poll->interval_us)
		timer_start_within(&poll->round, delay_us);
	else
		timer_stop(&poll->round);
}

void pma_poll_set_interval(struct pma_poll *poll, uint64_t interval_us)
{
	poll->interval_us = interval_us;
	pma_poll_begin_within(poll, interval_us);
}

struct pma_poll *pma_poll_new(struct subnet *subnet, const struct pma_reader *reader)
{
	struct pma_poll *poll = g_new(struct pma_poll, 1);

	*poll = (struct pma_poll){ .subnet = subnet, .reader = *reader };
	mad_client_init(&poll->client, subnet_runtime(subnet), on_timeout, poll);
	timer_init(&poll->round, subnet_runtime(subnet), begin_round, poll);
	timer_init(&poll->tick, subnet_runtime(subnet), tick, poll);
	return poll;
}

void pma_poll_free(struct pma_poll *poll)
{
	timer_stop(&poll->round);
	timer_stop(&poll->tick);
	mad_client_clear(&poll->client);
	g_free(poll);
}
