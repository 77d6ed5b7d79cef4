#include "sm/discovery/traps.h"

#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"

COUNTER(traps_received, "Traps received from the fabric.");
LOG_EVENT(trap_flood, LEVEL_WARNING, 2);
LOG_EVENT(key_violation, LEVEL_WARNING, 6);

/*
 * So many traps of a node are acted on in a period. Past that it is rescanned at the end of each
 * period, until it has been silent for a whole one. Those that report no change are counted apart,
 * or a host with a wrong key could keep its switch's trap 128 from being heeded.
 */
#define PERIOD_US (250 * US_PER_MS)
#define OVERTIME_US (20 * US_PER_MS)
enum {
	TRAPS_PER_PERIOD = 8,
	SMPS_BEFORE_PORTS = 5, /* in a scan of a switch */
};

struct sender {
	uint64_t guid; /* zero for all that we do not know */
	uint64_t count;
	bool is_recent, needs_rescan;
};

struct traps {
	struct subnet *subnet;
	struct discovery *discovery;
	void (*received)(void *context, const struct notice *notice, const struct endport *issuer);
	void *context;
	GTree *senders_of_changes, *other_senders;
	struct timer period;
};

/* After a cold start, a trap may come before its port has been discovered. */
static uint64_t m_key_of_issuer(const struct subnet *subnet, const struct endport *issuer,
				uint16_t lid)
{
	const struct state *state = subnet_state(subnet);
	const struct endport *holder = issuer ? issuer : state_lid_holder(state, lid);
	uint64_t guid = holder ? holder->record.guid : 0;

	if (!guid && (lid == state->subnet.sm_lid || lid == subnet_config(subnet)->master_sm_lid))
		guid = subnet_own_guid(subnet);
	return m_keys_of(subnet_config(subnet), state, guid).at[0];
}

static void repress(const struct traps *traps, const struct smp *trap,
		    const struct mad_address *from, const struct endport *issuer)
{
	struct subnet *subnet = traps->subnet;
	struct smp reply = *trap;
	uint8_t bytes[MAD_SIZE];
	struct mad_packet packet = { .address = *from, .bytes = bytes, .length = sizeof bytes };

	/* A trap from our own port may come with no source LID. */
	if (!packet.address.lid)
		packet.address.lid = subnet_state(subnet)->subnet.sm_lid;
	reply.header.method = METHOD_TRAP_REPRESS;
	reply.m_key = m_key_of_issuer(subnet, issuer, packet.address.lid);
	wire_encode(&smp_layout, &reply, bytes);
	if (packet.address.lid && barrier_may_send(subnet_barrier(subnet), SEND_REPLY))
		runtime_send_mad(subnet_runtime(subnet), &packet);
}

static void rescan(const struct traps *traps, uint64_t guid)
{
	const struct port *port = state_port_by_guid(subnet_state(traps->subnet), guid);

	if (port)
		discovery_rescan(traps->discovery, port_id_of(port));
	else
		discovery_poll_switches(traps->discovery);
}

/* Routes may be broken. There are turns for a scan that is under way, and for the next. */
static void hurry(const struct subnet *subnet, const struct node *node)
{
	smp_window_hurry(subnet_window(subnet), node->record.guid,
			 2 * (SMPS_BEFORE_PORTS + node->record.info.port_count));
}

static void review_senders(struct traps *traps, GTree *senders)
{
	g_autoptr(GArray) calm = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	EACH_VALUE(struct sender, sender, senders) {
		if (sender->needs_rescan)
			rescan(traps, sender->guid);
		if (!sender->is_recent || sender->count <= TRAPS_PER_PERIOD)
			g_array_append_val(calm, sender->guid);
		sender->is_recent = sender->needs_rescan = false;
	}
	for (unsigned i = 0; i < calm->len; i++)
		g_tree_remove(senders, &g_array_index(calm, uint64_t, i));
	if (g_tree_nnodes(senders))
		timer_start(&traps->period, PERIOD_US);
}

static void end_period(void *context)
{
	struct traps *traps = context;

	/* No sweep begins until discovery settles, so a storm must not keep it busy for ever. */
	if (!discovery_has_settled(traps->discovery)) {
		timer_start(&traps->period, OVERTIME_US);
		return;
	}
	review_senders(traps, traps->senders_of_changes);
	review_senders(traps, traps->other_senders);
}

static struct sender *count_sender(struct traps *traps, uint64_t guid, bool is_change)
{
	GTree *senders = is_change ? traps->senders_of_changes : traps->other_senders;
	struct sender *sender = g_tree_lookup(senders, &guid);

	if (!sender) {
		sender = g_new0(struct sender, 1);
		sender->guid = guid;
		g_tree_insert(senders, &sender->guid, sender);
	}
	if (!timer_is_running(&traps->period))
		timer_start(&traps->period, PERIOD_US);
	sender->count++;
	sender->is_recent = true;
	return sender;
}

static bool reports_a_change(const struct notice *notice)
{
	return notice->is_generic && (notice->trap_number == TRAP_LINK_STATE ||
				      notice->trap_number == TRAP_LOCAL_CHANGE ||
				      notice->trap_number == TRAP_SYSTEM_GUID);
}

static void log_violation(const struct subnet *subnet, const struct notice *notice,
			  const struct port *port)
{
	static const char *const keys[] = { "M_Key", "P_Key", "Q_Key", "P_Key" };
	unsigned index = notice->trap_number - TRAP_BAD_M_KEY;

	if (notice->is_generic && index < G_N_ELEMENTS(keys))
		log_emit(subnet_runtime(subnet), &key_violation,
			 "%s refused a packet with the wrong %s",
			 port_name(subnet_config(subnet), port).text, keys[index]);
}

void traps_receive(struct traps *traps, const struct smp *trap, const struct mad_address *from)
{
	struct subnet *subnet = traps->subnet;
	const struct endport *issuer = state_endport_by_lid(
		subnet_state(subnet), from->lid ? from->lid : subnet_state(subnet)->subnet.sm_lid);
	struct notice notice;

	counter_add(subnet_runtime(subnet), &traps_received, 1);
	wire_decode(&notice_layout, trap->data, &notice);
	repress(traps, trap, from, issuer);

	bool is_change = reports_a_change(&notice);
	struct sender *sender = count_sender(traps, issuer ? issuer->record.guid : 0, is_change);

	if (!issuer || sender->count > TRAPS_PER_PERIOD) {
		sender->needs_rescan = is_change;
		if (issuer && sender->count == 4 * TRAPS_PER_PERIOD)
			log_emit(subnet_runtime(subnet), &trap_flood,
				 "%s is flooding us with traps",
				 port_name(subnet_config(subnet), issuer->port).text);
		return;
	}
	if (notice.is_generic && notice.trap_number == TRAP_LINK_STATE && issuer->port)
		hurry(subnet, issuer->port->node);
	if (is_change)
		rescan(traps, issuer->record.guid);
	log_violation(subnet, &notice, issuer->port);
	traps->received(traps->context, &notice, issuer);
}

struct traps *traps_new(struct subnet *subnet, struct discovery *discovery,
			void (*received)(void *context, const struct notice *notice,
					 const struct endport *issuer),
			void *context)
{
	struct traps *traps = g_new(struct traps, 1);

	*traps = (struct traps){ .subnet = subnet,
				 .discovery = discovery,
				 .received = received,
				 .context = context,
				 .senders_of_changes = guid_tree_new(g_free),
				 .other_senders = guid_tree_new(g_free) };
	timer_init(&traps->period, subnet_runtime(subnet), end_period, traps);
	return traps;
}

void traps_free(struct traps *traps)
{
	timer_stop(&traps->period);
	g_tree_unref(traps->senders_of_changes);
	g_tree_unref(traps->other_senders);
	g_free(traps);
}
