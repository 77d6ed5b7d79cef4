#include "sm/base/alarm.h"
#include "tests/sim/process.h"

#include <assert.h>
#include <string.h>

void head_init(struct head *head, const char *name, struct sim_port *port)
{
	struct world *world = port->device->fabric->world;

	*head = (struct head){ .world = world,
			       .name = name,
			       .port = port,
			       .config = config_new(),
			       .clock_offset_us = random_between(world, 1, SECONDS(1000000)),
			       .job_delay_min_us = 50,
			       .job_delay_max_us = MS(3),
			       .log = g_string_new(NULL) };
	disk_init(&head->disk);
	port->is_exempt = true;
	g_strlcpy(port->device->name, name, sizeof port->device->name);
}

void head_free(struct head *head)
{
	assert(!head->process);
	disk_free(&head->disk);
	config_free(head->config);
	g_string_free(head->log, TRUE);
	g_free(head->handover.failure);
	g_free(head->config_change.failure);
}

static void command(struct head *head, enum command command)
{
	if (head->process)
		process_post(head->process, INBOX_COMMANDS, GUINT_TO_POINTER(command));
}

void head_configure(struct head *head, const char *option, const char *value)
{
	g_autofree char *error = config_set(head->config, option, value);

	if (error)
		world_fail(head->world, "%s %s: %s", option, value, error);
	command(head, COMMAND_RELOAD);
}

void head_change_config(struct head *head, enum config_source source, bool force)
{
	head->config_change.pending += head->process != NULL;
	if (source == CONFIG_FROM_BEFORE)
		command(head, force ? COMMAND_ROLL_BACK_BY_FORCE : COMMAND_ROLL_BACK);
	else
		command(head, force ? COMMAND_APPLY_BY_FORCE : COMMAND_APPLY);
}

void head_import_neighbors(struct head *head)
{
	g_autoptr(GString) text = g_string_new(NULL);

	EACH_ITEM(struct device, device, head->port->device->fabric->devices)
		for (struct sim_port *port = device->ports;
		     port <= &device->ports[device->port_count]; port++)
			if (port->far)
				neighbors_print((struct cable_end){ addressed_port(port)->guid,
								    port->number },
						(struct cable_end){ addressed_port(port->far)->guid,
								    port->far->number },
						text);

	g_autofree char *error = config_set_file(head->config, "neighbors_file", text->str);

	if (error)
		world_fail(head->world, "%s", error);
}

void head_start(struct head *head)
{
	if (head->process)
		return;
	device_set_power(head->port->device, true);
	TRACE(head->world, TRACE_EVENTS, "== %s starts", head->name);
	process_start(head);
	ethernet_dial(head->link->ethernet);
}

void head_crash(struct head *head)
{
	if (!head->process)
		return;
	TRACE(head->world, TRACE_EVENTS, "== %s crashes", head->name);
	ethernet_lose_tail(head->link);
	process_end(head->process);
}

void head_remove_adapter(struct head *head)
{
	device_set_sickness(head->port->device, (struct sickness){ .is_mute = true });
	cable_set_plugged(head->port, false);
	command(head, COMMAND_LOSE_ADAPTER);
}

void head_cut_power(struct head *head)
{
	device_set_power(head->port->device, false);
	head_crash(head);
}

void head_stall(struct head *head, uint64_t duration_us)
{
	if (!head->process || head->process->is_stalled)
		return;
	TRACE(head->world, TRACE_EVENTS, "== %s stalls", head->name);
	head->process->is_stalled = true;
	if (duration_us != NEVER)
		event_start(&head->process->resume, duration_us);
}

void head_resume(struct head *head)
{
	if (head->process && head->process->is_stalled)
		event_start(&head->process->resume, 0);
}

void head_stop(struct head *head)
{
	TRACE(head->world, TRACE_EVENTS, "== %s gets SIGTERM", head->name);
	command(head, COMMAND_STOP);
}

void head_hand_over(struct head *head)
{
	TRACE(head->world, TRACE_EVENTS, "== %s is asked for a handover", head->name);
	head->handover.pending += !!head->process;
	command(head, COMMAND_HAND_OVER);
}

void head_call(struct head *head)
{
	command(head, COMMAND_CALL);
}

void head_drain(struct head *head)
{
	command(head, COMMAND_DRAIN);
}

void head_arm_failpoint(struct head *head, unsigned nth, enum failure failure, uint64_t stall_us)
{
	assert(nth && stall_us != NEVER);
	head->failpoint.sends_left = nth;
	head->failpoint.failure = failure;
	head->failpoint.stall_us = stall_us;
}

void head_take_segment(struct head *head, struct segment *segment)
{
	if (head->process)
		process_post(head->process, INBOX_LINK, segment);
	else
		g_free(segment);
}

bool head_is_running(const struct head *head)
{
	return head->process && !head->process->is_stalled && !head->process->is_stepping;
}

bool head_is_stopping(const struct head *head)
{
	return head->process &&
	       (head->process->is_stopping || g_queue_find(&head->process->inboxes[INBOX_COMMANDS],
							   GUINT_TO_POINTER(COMMAND_STOP)));
}

struct twin *head_twin(const struct head *head)
{
	if (!head_is_running(head))
		world_fail(head->world, "%s is not running", head->name);
	return head->process->twin;
}

struct runtime *head_runtime(const struct head *head)
{
	head_twin(head);
	return head->process->runtime;
}

struct twin_status head_status(const struct head *head)
{
	struct twin_status status;

	twin_get_status(head_twin(head), &status);
	return status;
}

bool head_is_master(const struct head *head)
{
	return head_is_running(head) && head_status(head).self.role == SM_MASTER;
}

const char *head_not_ready(const struct head *head)
{
	const char *why = head_status(head).not_ready;

	if (why && strstr(why, "no spare P_Key slot"))
		EACH_ITEM(const struct sim_port, port, head->port->device->fabric->adapter_ports)
			if (port->device->model.partition_cap == 2)
				return NULL;
	return why;
}

unsigned head_log_count(const struct head *head, const char *text)
{
	unsigned count = 0;

	for (const char *at = head->log->str; (at = strstr(at, text)); at = strchr(at, '\n'))
		count++;
	return count;
}

const char *head_alarm(const struct head *head, const char *text)
{
	assert(*text);
	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++) {
		const struct alarm *alarm = LINKER_SET_AT(alarms, i);
		const char *words = alarm_text(head_runtime(head), alarm);

		if (words && (strstr(words, text) || strstr(alarm->name, text)))
			return words;
	}
	return NULL;
}

unsigned head_alarm_count(const struct head *head)
{
	unsigned count = 0;

	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++)
		count += alarm_text(head_runtime(head), LINKER_SET_AT(alarms, i)) != NULL;
	return count;
}
