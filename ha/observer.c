#include "ha/observer.h"

#include "ha/agent_alarms.h"
#include "ha/sm_table.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/readers.h"

ALARM(no_master, ALARM_FABRIC,
      "Start the fabric's subnet manager. This twinsm only observes, and will not take over.");
LOG_EVENT(master_seen, LEVEL_INFO, 12);

#define TICK_US US_PER_S
/* A handover between two other SMs raises no alarm. */
#define GRACE_US (3 * US_PER_S)

struct observer {
	struct subnet *subnet;
	struct readers *readers;
	struct fabric_poll *poll;
	struct sm_table *sms;
	struct agent_alarms *agent_alarms;
	struct timer tick;
	struct sm_info master; /* its GUID is zero while there is none */
	uint64_t last_master_guid;
	uint64_t in_order_us; /* when there last was one master, or we could not tell */
};

static bool has_own_link(const struct observer *observer)
{
	return topology_poll_has_own_link(fabric_poll_topology(observer->poll));
}

static struct name name_of(const struct observer *observer, uint64_t guid)
{
	return guid_name(subnet_config(observer->subnet), subnet_state(observer->subnet), guid);
}

/* Returns one of any other SMs that say so too. */
static const struct remote_sm *find_master(struct observer *observer)
{
	const struct remote_sm *rival = NULL;

	observer->master = (struct sm_info){ 0 };
	EACH_REMOTE_SM(sm, observer->sms) {
		if (remote_sm_state(sm) != SM_MASTER)
			continue;
		if (observer->master.guid)
			rival = sm;
		else
			observer->master = sm->info;
	}
	return rival;
}

static void review_masters(struct observer *observer)
{
	struct runtime *runtime = subnet_runtime(observer->subnet);
	const struct remote_sm *rival = find_master(observer);
	uint64_t guid = observer->master.guid, now_us = runtime_now_us(runtime);

	if ((guid && !rival) || !has_own_link(observer) ||
	    !fabric_poll_stats(observer->poll).has_read_all)
		observer->in_order_us = now_us;

	bool has_lasted = now_us >= observer->in_order_us + GRACE_US;

	if (guid && guid != observer->last_master_guid)
		log_emit(runtime, &master_seen, "the master is on %s, with priority %u",
			 name_of(observer, guid).text, observer->master.priority);
	observer->last_master_guid = guid;
	alarm_set(runtime, &no_master,
		  has_lasted && !guid ? "no subnet manager answers as master" : NULL);
	if (has_lasted && rival)
		alarm_raise(runtime, alarm_named("two_masters"), "both %s and %s are master",
			    name_of(observer, guid).text, name_of(observer, rival->guid).text);
	else
		alarm_clear(runtime, alarm_named("two_masters"));
}

/* A new master's IsSM would show only in the next round, but our own port is told its LID. */
static void seek_master(const struct observer *observer)
{
	const struct port *own = subnet_own_port(observer->subnet);
	const struct endport *named =
		own ? state_endport_by_lid(subnet_state(observer->subnet), own->info.sm_lid) : NULL;

	if (named && has_own_link(observer) && !sm_table_find(observer->sms, named->record.guid))
		topology_poll_port(fabric_poll_topology(observer->poll), named->port);
}

static void tick(void *context)
{
	struct observer *observer = context;

	timer_start(&observer->tick, TICK_US);
	alarm_set(subnet_runtime(observer->subnet), alarm_named("port_down"),
		  has_own_link(observer) ? NULL : "our port has no link, or cannot be read");
	review_masters(observer);
	agent_alarms_update(observer->agent_alarms, subnet_state(observer->subnet));
	sm_table_update(observer->sms, observer->subnet, 0);
	seek_master(observer);
	EACH_REMOTE_SM(sm, observer->sms)
		sm_table_poll(observer->sms, sm->guid, TICK_US / 2);
}

static void on_sm_answered(void *context)
{
	review_masters(context);
}

static void on_smp_lost(void *context, struct smp_target target, const struct dr_path *path)
{
	topology_poll_smp_lost(fabric_poll_topology(observer_poll(context)), target, path);
}

static void on_port_info_read(void *context, const struct port *port, const struct port_info *info)
{
	topology_poll_port_info_read(fabric_poll_topology(observer_poll(context)), port, info);
}

static void on_agent_changed(void *context, const struct port *port, enum agent_state before)
{
	topology_poll_agent_changed(fabric_poll_topology(observer_poll(context)), port, before);
}

static bool has_read_fabric(void *context)
{
	const struct observer *observer = context;

	return fabric_poll_stats(observer->poll).has_read_all && has_own_link(observer) &&
	       topology_poll_has_settled(fabric_poll_topology(observer->poll));
}

struct observer *observer_new(struct runtime *runtime, const struct config *config,
			      uint64_t own_guid)
{
	struct observer *observer = g_new0(struct observer, 1);

	observer->subnet = subnet_new(
		&(struct subnet_setup){ runtime, config, state_new(), own_guid, .observes = true,
					.events = { observer, on_smp_lost, on_port_info_read,
						    .agent_changed = on_agent_changed } });
	observer->readers = readers_new(observer->subnet, NULL, NULL);
	observer->poll = fabric_poll_new(observer->subnet, readers_health(observer->readers));
	baseline_watch_start(readers_baseline(observer->readers), has_read_fabric, observer);
	observer->sms = sm_table_new(runtime, config, own_guid, on_sm_answered, observer);
	observer->agent_alarms = agent_alarms_new(runtime, config);
	observer->in_order_us = runtime_now_us(runtime);
	timer_init(&observer->tick, runtime, tick, observer);
	timer_start(&observer->tick, TICK_US);
	return observer;
}

void observer_free(struct observer *observer)
{
	struct state *state = subnet_state(observer->subnet);

	timer_stop(&observer->tick);
	agent_alarms_free(observer->agent_alarms);
	sm_table_free(observer->sms);
	fabric_poll_free(observer->poll);
	readers_free(observer->readers);
	subnet_free(observer->subnet);
	state_free(state);
	g_free(observer);
}

/* Requests and traps are for the SM that may share our port, and get no answer from us. */
void observer_receive_mad(struct observer *observer, const struct mad_packet *packet)
{
	struct smp smp;

	if (packet->length < MAD_HEADER_SIZE || mad_is_request(packet))
		return;
	if (mad_class_of(packet) == CLASS_PERFORMANCE)
		readers_receive_performance(observer->readers, packet);
	else if (smp_decode(packet, &smp) &&
		 !smp_window_receive(subnet_window(observer->subnet), &smp, packet->timed_out) &&
		 !readers_receive_response(observer->readers, &smp, packet->timed_out))
		sm_table_receive(observer->sms, &smp, packet->timed_out);
}

void observer_config_changed(struct observer *observer)
{
	subnet_config_changed(observer->subnet);
	readers_config_changed(observer->readers);
}

const struct state *observer_state(const struct observer *observer)
{
	return subnet_state(observer->subnet);
}

struct readers *observer_readers(const struct observer *observer)
{
	return observer->readers;
}

struct fabric_poll *observer_poll(const struct observer *observer)
{
	return observer->poll;
}

struct twin_status observer_status(const struct observer *observer)
{
	return (struct twin_status){
		.self = { subnet_own_guid(observer->subnet),
			  subnet_config(observer->subnet)->sm_priority, SM_NOT_ACTIVE,
			  has_own_link(observer) },
		.master_guid = observer->master.guid,
		.not_ready = OBSERVER_TEXT,
	};
}

const struct sm_info *observer_master(const struct observer *observer)
{
	return observer->master.guid ? &observer->master : NULL;
}
