#include "tests/sim/host.h"

/* Linux's: ten tries in three seconds, and a second's rest after a failure. */
#define TRIES 10
#define RETRY_US MS(300)
#define BACKOFF_US SECONDS(1)

static void pursue(struct holding *holding);

static bool is_final(struct holding *holding, const struct answer *answer)
{
	/* Only mlx4 repeats a Delete that the SA refuses. The low byte is from a kernel. */
	if (!holding->wanted)
		return !(answer->status & (holding->kind == ALIAS_GUID ? 0xffff : 0xff));
	return !answer->status && holding_take_grant(holding, answer);
}

static void take_reply(void *context, const struct answer *answer)
{
	struct holding *holding = context;
	struct hosts *hosts = holding->host->hosts;
	bool is_done = answer && is_final(holding, answer);

	TRACE(hosts->fabric->world, is_done ? TRACE_WRITES : TRACE_STORY, "%s: %s %s %u: %s %x",
	      holding->host->port->device->name, holding->wanted ? "wants" : "drops",
	      holding_kind_name(holding->kind), holding->id,
	      answer ? "status" : "no answer from LID",
	      answer ? answer->status : holding->host->sa_lid);
	holding->query = NULL;
	holding->answered_us = hosts->fabric->world->now_us;
	if (is_done) {
		hosts->acknowledgements++;
		holding->standing = holding->wanted ? HELD : ABSENT;
	} else {
		hosts->refusals += !!answer;
		event_start(&holding->backoff, BACKOFF_US);
	}
}

static void stop_asking(struct holding *holding)
{
	g_clear_pointer(&holding->query, query_cancel);
	event_stop(&holding->backoff);
}

static void pursue(struct holding *holding)
{
	if (holding->host->port->info.state != PORT_ACTIVE ||
	    holding->standing == (holding->wanted ? HELD : ABSENT))
		return;

	struct question question = holding_request(holding);

	stop_asking(holding);
	holding->standing = PENDING;
	holding->query =
		query_start(holding->host, &question, TRIES, RETRY_US, take_reply, holding);
}

static void end_backoff(void *context)
{
	pursue(context);
}

struct holding *host_holding(const struct host *host, enum holding_kind kind, unsigned id)
{
	EACH_ITEM(struct holding, holding, host->holdings)
		if (holding->kind == kind && holding->id == id)
			return holding;
	return NULL;
}

struct holding *host_want(struct host *host, enum holding_kind kind, unsigned id, bool wanted)
{
	struct holding *holding = host_holding(host, kind, id);

	if (!holding) {
		holding = g_new(struct holding, 1);
		*holding = (struct holding){ .host = host, .kind = kind, .id = id };
		event_init(&holding->backoff, host->hosts->fabric->world, end_backoff, holding);
		g_ptr_array_add(host->holdings, holding);
	}
	if (kind == MEMBERSHIP || kind == SENDERSHIP)
		host->hosts->touched_groups |= UINT64_C(1) << id;
	holding->wanted = wanted;
	pursue(holding);
	return holding;
}

static void forget(struct holding *holding)
{
	stop_asking(holding);
	holding->standing = ABSENT;
}

void host_forget(struct host *host)
{
	EACH_ITEM(struct holding, holding, host->holdings) {
		holding->wanted = holding->kind == MEMBERSHIP && holding->id == BROADCAST_GROUP;
		forget(holding);
	}
}

bool host_uses_alias(const struct host *host, uint64_t alias)
{
	EACH_ITEM(struct holding, holding, host ? host->holdings : NULL)
		if (holding->kind == ALIAS_GUID && holding->standing == HELD &&
		    holding->granted == alias)
			return true;
	return false;
}

/*
 * srp_daemon subscribes again on a P_Key change too. These hosts do not, since that would hide a
 * subscription that a takeover had lost.
 */
static bool is_forgotten_on(const struct holding *holding, enum host_event event)
{
	/* An alias outlives its port's absence, so a Delete that is under way must go on. */
	if (holding->kind == ALIAS_GUID && !holding->wanted)
		return false;
	/* Linux sees a leave to its end before it heeds the event, or joins that group again. */
	if ((holding->kind == MEMBERSHIP || holding->kind == SENDERSHIP) && !holding->wanted &&
	    holding->query && event == HOST_REREGISTER)
		return false;
	if (event == HOST_LID_CHANGE)
		return holding->wanted && holding->kind != ALIAS_GUID && holding->kind != SERVICE;
	if (event == HOST_REREGISTER)
		return !holding->host->hosts->ignore_reregister;
	return event != HOST_PKEY_CHANGE;
}

/* A new MasterSMLID is no event, so the host goes on asking the old one until one comes. */
void host_notice(struct host *host, enum host_event event)
{
	static const char *const names[] = { "port active", "port error", "LID change",
					     "P_Key change", "ClientReregister" };

	host->sa_lid = host->port->info.sm_lid;
	TRACE(host->hosts->fabric->world, TRACE_WRITES, "%s: %s, with LID %u and the SA at %u",
	      host->port->device->name, names[event], host->port->info.lid, host->sa_lid);
	EACH_ITEM(struct holding, holding, host->holdings) {
		if (is_forgotten_on(holding, event))
			forget(holding);
		if (event != HOST_PKEY_CHANGE && !holding->query)
			pursue(holding);
	}
}

struct hosts *hosts_new(struct fabric *fabric)
{
	struct hosts *hosts = g_new0(struct hosts, 1);

	hosts->fabric = fabric;
	hosts->all = g_ptr_array_new_with_free_func(g_free);
	EACH_ITEM(struct sim_port, port, fabric->adapter_ports) {
		struct host *host = g_new0(struct host, 1);

		host->hosts = hosts;
		host->port = port;
		host->last_tid = (uint32_t)mix64(port->guid); /* Linux starts at random */
		host->holdings = g_ptr_array_new_with_free_func(g_free);
		port->host = host;
		g_ptr_array_add(hosts->all, host);
		host_want(host, MEMBERSHIP, BROADCAST_GROUP, true);
	}
	return hosts;
}

void hosts_free(struct hosts *hosts)
{
	EACH_ITEM(struct host, host, hosts->all) {
		while (host->queries.head)
			query_cancel(host->queries.head->data);
		g_ptr_array_unref(host->holdings);
	}
	g_ptr_array_unref(hosts->all);
	g_free(hosts->inquiry.complaint);
	g_free(hosts);
}
