#include "ha/sa_probe.h"

#include "sm/fabric/mad_client.h"
#include "sm/mad/records.h"

enum {
	INTERVAL_MS = 1000,
	/* A busy SA sheds some requests, and a host would ask again. */
	RETRY_MS = 250,
	MISSES_FOR_SILENCE = 20,
};

struct sa_probe {
	const struct ha *ha;
	struct mad_client client;
	uint64_t asked_us;
	unsigned misses; /* in a row */
	bool was_answered;
};

static void on_timeout(void *context, struct mad_request *request, G_GNUC_UNUSED bool may_retry)
{
	((struct sa_probe *)context)->misses++;
	g_free(request);
}

struct sa_probe *sa_probe_new(const struct ha *ha)
{
	struct sa_probe *probe = g_new(struct sa_probe, 1);

	*probe = (struct sa_probe){ .ha = ha };
	mad_client_init(&probe->client, ha->runtime, on_timeout, probe);
	return probe;
}

void sa_probe_free(struct sa_probe *probe)
{
	mad_client_clear(&probe->client);
	g_free(probe);
}

static bool should_be_answered(const struct ha *ha)
{
	const struct master_report *master = &peer_heartbeat(ha->peer)->master;

	return ha->role->state == ROLE_STANDBY && peer_is_master(ha->peer) && master->sees_peer &&
	       master->hosts_moved && ha->port->info.state == PORT_ACTIVE;
}

static void ask(struct sa_probe *probe)
{
	const struct ha *ha = probe->ha;
	const struct port_info *port = &ha->port->info;
	const struct mad_address address = gsi_address(state_endport(ha_state(ha), ha->own_guid),
						       port->sm_lid, port->sm_sl, PKEY_DEFAULT);
	const struct sa_header header = { .mad = { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION,
						   METHOD_GET, .attribute = SA_CLASS_PORT_INFO } };
	struct mad_request *request = g_new(struct mad_request, 1);
	uint8_t bytes[MAD_SIZE] = { 0 };

	*request = (struct mad_request){ .timeout_ms = INTERVAL_MS };
	wire_encode(&sa_header_layout, &header, bytes);
	mad_client_send(&probe->client, request, &address, bytes);
}

void sa_probe_step(struct sa_probe *probe)
{
	const struct ha *ha = probe->ha;
	uint64_t now_us = ha_now_us(ha);
	bool is_in_doubt = probe->misses || probe->client.outstanding.length;

	/* The first waits too, since our reading of MasterSMLID may be from before a takeover. */
	if (!should_be_answered(ha)) {
		probe->asked_us = now_us;
		probe->misses = 0;
		probe->was_answered = false;
	}
	if (now_us < probe->asked_us + (is_in_doubt ? RETRY_MS : INTERVAL_MS) * US_PER_MS)
		return;
	probe->asked_us = now_us;
	ask(probe);
}

bool sa_probe_receive(struct sa_probe *probe, const struct mad_packet *packet)
{
	struct mad_header header;

	if (mad_is_request(packet))
		return false;
	wire_decode(&mad_header_layout, packet->bytes, &header);

	struct mad_request *request = mad_client_match(&probe->client, &header);

	if (!request)
		return false;
	if (packet->timed_out) {
		mad_client_returned(&probe->client, request);
		return true;
	}
	mad_client_remove(&probe->client, request);
	/* Linux itself answers, with an error, for a port that has no SA agent. */
	probe->misses = header.status ? probe->misses + 1 : 0;
	probe->was_answered |= !header.status;
	g_free(request);
	return true;
}

void sa_probe_report(const struct sa_probe *probe, struct standby_report *report)
{
	report->awaits_sa = !probe->was_answered;
	report->misses_sa = probe->misses >= MISSES_FOR_SILENCE;
}
