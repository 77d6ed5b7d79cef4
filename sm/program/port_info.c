/*
 * The one place that changes PortInfo, always by a Set built from the port's last reply on the same
 * route. The order is OpenSM's, which firmware is tested with: the parameters at both ends of a
 * link, then each change of state in a Set of its own.
 */
#include "sm/base/counter.h"
#include "sm/fabric/fresh_readings.h"
#include "sm/model/forced_link.h"
#include "sm/model/port_qos.h"
#include "sm/model/route.h"
#include "sm/program/pkey_enforcement.h"
#include "sm/program/port_task.h"

#include <string.h>

COUNTER(ports_told_to_reregister, "Ports sent ClientReregister.");

static void want_address(const struct subnet *subnet, const struct endport *endport,
			 struct port_info *info)
{
	const struct config *config = subnet_config(subnet);

	info->m_key = m_key_to_give(config, subnet_state(subnet), endport->record.guid);
	info->m_key_lease_s = config->m_key_lease_period;
	info->m_key_protection = config->m_key_protection_level;
	info->gid_prefix = config->subnet_prefix;
	info->lid = state_lid_of(subnet_state(subnet), endport);
	info->lmc = endport->record.lmc;
	info->sm_lid = subnet_state(subnet)->subnet.sm_lid;
	info->sm_sl = config->sm_sl;
	info->subnet_timeout = config->subnet_timeout;
}

static void want_switching(const struct subnet *subnet, const struct port *port,
			   struct port_info *info)
{
	const struct config *config = subnet_config(subnet);
	const struct switch_info *abilities = &port->node->record.switch_info;
	bool faces_host = !far_switch(port);
	unsigned enforce = port_enforcement(subnet, port);

	info->hoq_life =
		faces_host ? config->leaf_head_of_queue_lifetime : config->head_of_queue_lifetime;
	info->vl_stall_count = faces_host ? config->leaf_vl_stall_count : config->vl_stall_count;
	info->enforce_inbound = enforce & ENFORCE_INBOUND && abilities->can_enforce_inbound;
	info->enforce_outbound = enforce & ENFORCE_OUTBOUND && abilities->can_enforce_outbound;
}

/* Changing these would take a live link down, so a port past Init keeps what it has. */
static void want_link(const struct config *config, const struct port *port, struct port_info *info)
{
	info->neighbor_mtu = link_wanted_mtu(port);
	info->operational_vls = port_operational_vls(config, port);
}

/* Turns a reading into what the port should hold. Returns whether that differs. */
static bool want(const struct subnet *subnet, const struct port *port, struct port_info *info)
{
	uint8_t before[SMP_DATA_SIZE], after[SMP_DATA_SIZE];

	wire_encode(&port_info_layout, info, before);
	if (port->endport)
		want_address(subnet, port->endport, info);
	else
		want_switching(subnet, port, info);
	if (port->number) {
		info->local_phy_errors = subnet_config(subnet)->local_phy_errors_threshold;
		info->overrun_errors = subnet_config(subnet)->overrun_errors_threshold;
	}
	if (subnet_config(subnet)->qos && port->info.vl_cap > 1 && !is_base_port0(port))
		info->vl_high_limit = port_qos_tables(subnet_config(subnet), port).high_limit;
	if (info->state <= PORT_INIT && !is_base_port0(port))
		want_link(subnet_config(subnet), port, info);
	link_force(subnet_config(subnet), port, info);
	wire_encode(&port_info_layout, info, after);
	return memcmp(before, after, sizeof before) != 0;
}

bool port_needs_configuring(const struct subnet *subnet, const struct port *port)
{
	struct port_info info = port->info;

	return want(subnet, port, &info) || (info.state == PORT_INIT && !is_base_port0(port));
}

/* Activation waits for nothing here: a far end that will not take them must not keep us down. */
static bool must_wait_to_arm(const struct port_task *task, const struct port *port)
{
	return !(task->present & PORT_OP_ACTIVATE) && port->info.state == PORT_INIT && port->far &&
	       port->far->info.state == PORT_INIT &&
	       !port_has_link_settings(subnet_config(task->writer->subnet), port->far);
}

static enum port_state next_state(const struct port_task *task, const struct port *port)
{
	if (is_base_port0(port) || must_wait_to_arm(task, port))
		return PORT_NO_CHANGE;
	if (port->info.state == PORT_INIT)
		return PORT_ARMED;
	if (port->info.state == PORT_ARMED && task->present & PORT_OP_ACTIVATE &&
	    (!port->far || port->far->info.state >= PORT_ARMED))
		return PORT_ACTIVE;
	return PORT_NO_CHANGE;
}

static bool is_own(const struct port_task *task, const struct port *port)
{
	return port->guid == subnet_own_guid(task->writer->subnet);
}

static bool needs_client_reregister(const struct port_task *task, const struct port *port)
{
	return task->present & PORT_OP_ACTIVATE && reregistration_is_pending(port) &&
	       port->info.state == PORT_ACTIVE && port->info.capabilities & CAP_CLIENT_REREGISTER;
}

/* Until a late switch has its routes, what the host renews is lost, or reaches another master. */
static bool must_reregister(const struct port_task *task, const struct port *port)
{
	const struct subnet *subnet = task->writer->subnet;
	const struct port *own =
		needs_client_reregister(task, port) ? subnet_own_port(subnet) : NULL;
	struct route route;

	return own &&
	       route_trace(port, own, subnet_state(subnet)->subnet.sm_lid, &route) == ROUTE_ARRIVES;
}

/* The need for ClientReregister must outlive us before we overwrite the MasterSMLID that shows it.
 */
static bool must_commit(const struct port_task *task, const struct port *port)
{
	return !task->is_committed &&
	       (must_reregister(task, port) ||
		(reregistration_is_pending(port) && port->info.state == PORT_ACTIVE &&
		 port->info.sm_lid != subnet_state(task->writer->subnet)->subnet.sm_lid));
}

static void conclude(struct port_task *task, const struct port *port)
{
	struct port_writer *writer = task->writer;

	if (is_own(task, port) && port->info.sm_lid == subnet_state(writer->subnet)->subnet.sm_lid)
		writer->claimed_lid = port->info.sm_lid;
	if (must_wait_to_arm(task, port))
		port_set_add(writer->unarmed, task->id);
	if ((task->present & PORT_OP_ACTIVATE && port_needs_activating(port)) ||
	    needs_client_reregister(task, port)) {
		port_task_fail(task, port, NULL);
		return;
	}
	/* The sweep that asked for this has ended, and another must take up from here. */
	if (task->failures || (!task->awaited_in && task->present & PORT_OP_ACTIVATE))
		writer->events.rescan(writer->events.context, task->id);
	port_task_done(task);
}

static port_step read_info;
static port_step write_next;

/* The far end cannot be Armed before this one has its parameters, nor Active before it is Armed. */
static void wake_far_end(struct port_task *task, const struct port *far)
{
	struct port_id id = port_id_of(far);

	if (g_tree_remove(task->writer->unarmed, &id))
		port_writer_request_at(task->writer, far, PORT_OP_CONFIGURE,
				       port_task_priority(task));
	port_writer_retry(task->writer, far);
}

/* PortInfo has no GUID in it, so a LID or a state that we did not expect may be another port's. */
static bool is_unexpected(const struct port_task *task, const struct port *port,
			  const struct port_info *info)
{
	if (port->number && (info->state < MAX(port->info.state, PORT_INIT) ||
			     (!node_is_switch(port->node) && info->local_port != port->number)))
		return true;
	/* It has restarted, and a sweep must drop what it held before it is brought up again. */
	if (port->number && port->endport && port->endport->record.in_service &&
	    info->state == PORT_INIT)
		return true;
	return port->endport && info->lid != port->info.lid &&
	       info->lid != state_lid_of(subnet_state(task->writer->subnet), port->endport);
}

/* For as long as it took no Set, the port has gone on asking the SA under its old LID. */
static void reregister_holder(struct port_task *task, const struct port *port)
{
	struct port_writer *writer = task->writer;
	struct state *state = subnet_state(writer->subnet);
	const struct endport *holder = reregistration_mistaken_for(state, port);

	if (!holder)
		return;
	reregistration_require(state, holder);
	writer->events.rescan(writer->events.context, port_id_of(holder->port));
}

/* Returns whether the state has taken the reply. If not, the task has failed. */
static bool record_reply(struct port_task *task, const struct port *port,
			 const struct port_info *info)
{
	struct port_writer *writer = task->writer;

	if (is_unexpected(task, port, info)) {
		writer->events.rescan(writer->events.context, task->id);
		port_task_fail(task, port, NULL);
		return false;
	}
	if (task->failures && port->endport && info->lid != port->info.lid)
		reregister_holder(task, port);
	subnet_record_port(writer->subnet, port, info, task->reply);
	task->path = task->reply->route->path;
	return true;
}

/*
 * No sweep will see the port in Init again, and the last may have looked before it was. Tables that
 * it has were made for the VLs that it was to be given, and a failure may have been a restart.
 */
static void complete_vl_tables(struct port_task *task, const struct port *port,
			       const struct port_info *armed)
{
	const struct config *config = subnet_config(task->writer->subnet);
	bool has_tables = g_tree_remove(task->writer->with_vl_tables, &task->id);

	if (config->qos && port->number &&
	    (!has_tables || task->failures ||
	     armed->operational_vls != link_wanted_vls(config, port)))
		port_writer_request(task->writer, port, PORT_OP_QOS);
}

/* Returns whether the port took the Set. If not, the task has been seen to. */
static bool take_reply(struct port_task *task, const struct port *port)
{
	struct port_writer *writer = task->writer;
	struct port_info info;

	/*
	 * The valid fields of a refused Set are applied all the same. One refusal is no fault: an
	 * Armed port turns Active by itself when data reaches it.
	 */
	if (task->reply->error) {
		if (task->was_refused) {
			port_task_fail(task, port, "refuses its PortInfo");
		} else {
			task->was_refused = true;
			read_info(task, port);
		}
		return false;
	}
	if (task->is_reregistering && port->endport) {
		counter_add(subnet_runtime(writer->subnet), &ports_told_to_reregister, 1);
		reregistration_end(writer->reregistration, port->endport, task->generation);
	}
	wire_decode(&port_info_layout, task->reply->data, &info);
	/* The Set did not ask for extended speeds, so its reply need not show them. */
	if (is_base_port0(port)) {
		info.speed_ext_active = port->info.speed_ext_active;
		info.speed_ext2 = port->info.speed_ext2;
	}
	/* Linux caches the master's SL beside its LID. */
	if (port->endport && port->number && port->info.state == PORT_ACTIVE &&
	    info.sm_sl != port->info.sm_sl)
		port_writer_request(writer, port, PORT_OP_PKEY_EVENT);
	if (port->info.state == PORT_INIT && info.state > PORT_INIT)
		complete_vl_tables(task, port, &info);
	return record_reply(task, port, &info);
}

static void on_written(struct port_task *task, const struct port *port)
{
	if (!take_reply(task, port))
		return;
	if (port->far)
		wake_far_end(task, port->far);
	conclude(task, port);
}

/* A port that refuses has turned Active by itself, and may have registered what a sweep drops. */
static void on_activated(struct port_task *task, const struct port *port)
{
	if (!task->reply->error && reregistration_is_pending(port))
		reregistration_end(task->writer->reregistration, port->endport, task->generation);
	on_written(task, port);
}

static void on_parameters_written(struct port_task *task, const struct port *port)
{
	if (!take_reply(task, port))
		return;
	task->has_sent_parameters = true;
	write_next(task, port);
}

static void write_info(struct port_task *task, const struct port *port, struct port_info *info,
		       port_step *next)
{
	struct subnet *subnet = task->writer->subnet;
	struct smp_route route = { .path = task->path };
	uint8_t data[SMP_DATA_SIZE];

	wire_encode(&port_info_layout, info, data);
	task->generation = port->endport ? port->endport->record.generation : 0;
	route.m_key = m_key_to_try(subnet_config(subnet), subnet_state(subnet), port,
				   management_port(port)->info.m_key ? 0 : task->failures);
	port_task_send(task,
		       (struct smp_request){ .attribute = SMP_PORT_INFO,
					     .modifier = port_info_set_modifier(port),
					     .set = data,
					     .fixed_route = &route },
		       next);
}

static void on_taken_down(struct port_task *task, G_GNUC_UNUSED const struct port *port)
{
	task->writer->events.rescan(task->writer->events.context, task->id);
	port_task_done(task);
}

/* As OpenSM does it: by PortState, which unlike a physical state can leave no port disabled. */
static void take_down(struct port_task *task, const struct port *port, struct port_info *info)
{
	want(task->writer->subnet, port, info);
	port_info_clear_commands(info);
	info->state = PORT_DOWN;
	write_info(task, port, info, on_taken_down);
}

static void on_read(struct port_task *task, const struct port *port)
{
	struct port_writer *writer = task->writer;
	uint16_t claimed = writer->claimed_lid;
	struct port_info info;

	if (task->reply->error) {
		port_task_fail(task, port, "will not give its PortInfo");
		return;
	}
	wire_decode(&port_info_layout, task->reply->data, &info);
	/* Another master has fenced us. That is not ours to repair. */
	if (is_own(task, port) && claimed && port_info_shows_fence(&info, claimed)) {
		port_task_fail(task, port, NULL);
		return;
	}
	if (!record_reply(task, port, &info))
		return;
	if (task->present & PORT_OP_RETRAIN)
		take_down(task, port, &info);
	else
		write_next(task, port);
}

static void write_next(struct port_task *task, const struct port *port)
{
	struct port_writer *writer = task->writer;
	struct port_info info = port->info;

	if (must_commit(task, port)) {
		port_info_begin(task, port);
		return;
	}

	/* Some agents take a field and show the old value, so the parameters are sent once. */
	bool differs = want(writer->subnet, port, &info) && !task->has_sent_parameters;

	port_info_clear_commands(&info);
	if (differs)
		link_force(subnet_config(writer->subnet), port, &info);
	if (differs && port_needs_activating(port)) {
		task->is_reregistering = false;
		write_info(task, port, &info, on_parameters_written);
		return;
	}
	info.state = next_state(task, port);
	/* It may have been reset since the sweep looked, and will not be seen in Init again. */
	if (info.state == PORT_ARMED && port->number && port->endport)
		reregistration_note_reset(subnet_state(writer->subnet), port->endport);
	info.client_reregister = task->is_reregistering = must_reregister(task, port);
	/* Only now: what it registered while the Get was under way, it is about to forget. */
	if (info.client_reregister) {
		reregistration_begin(subnet_state(writer->subnet), port->endport);
	} else if (task->present & PORT_OP_ACTIVATE && reregistration_is_pending(port) &&
		   !port_needs_activating(port) && !needs_client_reregister(task, port)) {
		/* A host that cannot be asked to reregister at least rereads MasterSMLID. */
		if (port->number)
			port_writer_request(writer, port, PORT_OP_PKEY_EVENT);
		reregistration_skip(subnet_state(writer->subnet), port->endport);
	}
	if (differs || info.state || info.client_reregister || task->present & PORT_OP_REWRITE)
		write_info(task, port, &info,
			   info.state == PORT_ACTIVE ? on_activated : on_written);
	else
		conclude(task, port);
}

static void read_info(struct port_task *task, const struct port *port)
{
	task->has_sent_parameters = false;
	port_task_send(task,
		       (struct smp_request){ .attribute = SMP_PORT_INFO,
					     .modifier = port_info_modifier(port) },
		       on_read);
}

void port_info_begin(struct port_task *task, const struct port *port)
{
	const struct endport *endport = management_port(port)->endport;

	if (!endport || !endport->record.lid ||
	    !subnet_state(task->writer->subnet)->subnet.sm_lid) {
		port_task_done(task);
	} else if (port->far && !port->far->info.state) {
		port_task_fail(task, port, NULL);
	} else if (must_commit(task, port)) {
		task->is_committed = true;
		port_task_commit(task, read_info);
	} else if (!task->failures && !(task->present & PORT_OP_RETRAIN) &&
		   fresh_readings_find(subnet_fresh_readings(task->writer->subnet), port,
				       &task->path)) {
		write_next(task, port);
	} else {
		read_info(task, port);
	}
}
