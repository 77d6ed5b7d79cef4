#include "tests/sim/host.h"

/* Linux's: ten tries in three seconds, and a second's rest after a failure. */
#define TRIES 10
#define RETRY_US MS(300)
#define BACKOFF_US SECONDS(1)

static void pursue(struct registration *registration);

static bool is_final(struct registration *registration, const struct answer *answer)
{
	/* Only mlx4 repeats a Delete that the SA refuses. The low byte is from a kernel. */
	if (!registration->wanted)
		return !(answer->status & (registration->kind == ALIAS_GUID ? 0xffff : 0xff));
	return !answer->status && registration_take_grant(registration, answer);
}

static void take_reply(void *context, const struct answer *answer)
{
	struct registration *registration = context;
	struct hosts *hosts = registration->host->hosts;
	bool is_done = answer && is_final(registration, answer);

	TRACE(hosts->fabric->world, is_done ? TRACE_WRITES : TRACE_EVENTS, "%s: %s %s %u: %s %x",
	      registration->host->port->device->name, registration->wanted ? "wants" : "drops",
	      registration_kind_name(registration->kind), registration->id,
	      answer ? "status" : "no answer from LID",
	      answer ? answer->status : registration->host->sa_lid);
	registration->query = NULL;
	registration->answered_us = hosts->fabric->world->now_us;
	if (is_done) {
		hosts->acknowledgements++;
		registration->state = registration->wanted ? HELD : ABSENT;
	} else {
		hosts->refusals += !!answer;
		event_start(&registration->backoff, BACKOFF_US);
	}
}

static void stop_asking(struct registration *registration)
{
	g_clear_pointer(&registration->query, query_cancel);
	event_stop(&registration->backoff);
}

static void pursue(struct registration *registration)
{
	if (registration->host->port->info.state != PORT_ACTIVE ||
	    registration->state == (registration->wanted ? HELD : ABSENT))
		return;

	struct host_request request = registration_request(registration);

	stop_asking(registration);
	registration->state = PENDING;
	registration->query = query_start(registration->host, &request, TRIES, RETRY_US, take_reply,
					  registration);
}

static void end_backoff(void *context)
{
	pursue(context);
}

struct registration *host_registration(const struct host *host, enum registration_kind kind,
				       unsigned id)
{
	EACH_ITEM(struct registration, registration, host->registrations)
		if (registration->kind == kind && registration->id == id)
			return registration;
	return NULL;
}

struct registration *host_want(struct host *host, enum registration_kind kind, unsigned id,
			       bool wanted)
{
	struct registration *registration = host_registration(host, kind, id);

	if (!registration) {
		registration = g_new(struct registration, 1);
		*registration = (struct registration){ .host = host, .kind = kind, .id = id };
		event_init(&registration->backoff, host->hosts->fabric->world, end_backoff,
			   registration);
		g_ptr_array_add(host->registrations, registration);
	}
	if (kind == MEMBERSHIP || kind == SENDERSHIP)
		host->hosts->touched_groups |= UINT64_C(1) << id;
	registration->wanted = wanted;
	pursue(registration);
	return registration;
}

static void forget(struct registration *registration)
{
	stop_asking(registration);
	registration->state = ABSENT;
}

void host_forget(struct host *host)
{
	EACH_ITEM(struct registration, registration, host->registrations) {
		registration->wanted =
			registration->kind == MEMBERSHIP && registration->id == BROADCAST_GROUP;
		forget(registration);
	}
}

bool host_uses_alias(const struct host *host, uint64_t alias)
{
	EACH_ITEM(struct registration, registration, host ? host->registrations : NULL)
		if (registration->kind == ALIAS_GUID && registration->state == HELD &&
		    registration->granted == alias)
			return true;
	return false;
}

/*
 * srp_daemon subscribes again on a P_Key change too. These hosts do not, since that would hide a
 * subscription that a takeover had lost.
 */
static bool is_forgotten_on(const struct registration *registration, enum host_event event)
{
	/* An alias outlives its port's absence, so a Delete that is under way must go on. */
	if (registration->kind == ALIAS_GUID && !registration->wanted)
		return false;
	/* Linux sees a leave to its end before it heeds the event, or joins that group again. */
	if ((registration->kind == MEMBERSHIP || registration->kind == SENDERSHIP) &&
	    !registration->wanted && registration->query && event == HOST_REREGISTER)
		return false;
	if (event == HOST_LID_CHANGE)
		return registration->wanted && registration->kind != ALIAS_GUID &&
		       registration->kind != SERVICE;
	if (event == HOST_REREGISTER)
		return !registration->host->hosts->ignore_reregister;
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
	EACH_ITEM(struct registration, registration, host->registrations) {
		if (is_forgotten_on(registration, event))
			forget(registration);
		if (event != HOST_PKEY_CHANGE && !registration->query)
			pursue(registration);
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
		host->broadcast = (struct sa_member_record){ .qkey = 0x0b1b, .mtu = 4, .rate = 3 };
		host->registrations = g_ptr_array_new_with_free_func(g_free);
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
		g_ptr_array_unref(host->registrations);
	}
	g_ptr_array_unref(hosts->all);
	g_free(hosts->verification.mismatch);
	g_free(hosts);
}
