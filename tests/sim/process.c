#include "tests/sim/process.h"

#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/config_chunks.h"
#include "tests/sim/umad.h"

/* What one turn of the loop costs, so that timers of no delay let time pass. */
#define TURN_US 20
#define MILLION 1000000

struct task {
	GList link;
	struct process *process;
	struct job *job;
	struct event event;
	bool has_worked, wrote_disk;
};

static uint64_t read_clock(void *context)
{
	const struct head *head = ((struct process *)context)->head;
	int64_t now_us = (int64_t)head->world->now_us;

	return head->clock_offset_us + now_us + now_us * head->clock_drift_ppm / MILLION;
}

/* The world goes on while the core waits, half-way through a send. */
static void stall_in_mid_step(struct process *process, uint64_t duration_us)
{
	head_stall(process->head, duration_us);
	while (process->is_stalled && !process->is_dead)
		world_step(process->head->world);
	if (!process->is_dead)
		process->head->running_since_us = process->head->world->now_us;
	process->sets = 0;
}

/* Returns whether the send was held up by a stall. */
static bool hit_failpoint(struct process *process)
{
	struct head *head = process->head;

	if (process->is_dead || !head->failpoint.sends_left || --head->failpoint.sends_left)
		return false;
	if (head->failpoint.failure == FAILURE_CRASH)
		head_crash(head);
	else if (head->failpoint.failure == FAILURE_POWER_LOSS)
		head_cut_power(head);
	else
		stall_in_mid_step(process, head->failpoint.stall_us);
	return !process->is_dead;
}

enum {
	METHOD_OFFSET = 3,
	ATTRIBUTE_OFFSET = 16,
};

static bool writes_elsewhere(const struct mad_packet *mad)
{
	struct mad_header header;

	if (mad->length < MAD_HEADER_SIZE || mad->address.qpn)
		return false;
	wire_decode(&mad_header_layout, mad->bytes, &header);
	return header.method == METHOD_SET && header.attribute != SMP_SM_INFO &&
	       (header.hop_count || header.mgmt_class == CLASS_SMP_LID_ROUTED);
}

static void send_mad(void *context, const struct mad_packet *mad)
{
	struct process *process = context;
	bool was_on_its_way = hit_failpoint(process);

	if (process->is_dead)
		return;
	/* The daemon's port would withhold it, but the core must not even try. */
	if (process->head->config->observe_only && mad->bytes[METHOD_OFFSET] != METHOD_GET)
		world_fail(process->head->world, "%s only observes, and sent a MAD that is no Get",
			   process->head->name);
	if (writes_elsewhere(mad) && !was_on_its_way)
		process->sets++;
	else if (writes_elsewhere(mad) &&
		 bytes_load(mad->bytes + ATTRIBUTE_OFFSET, 2) == SMP_GUID_INFO)
		process->head->port->device->fabric->stray_alias_sets++;
	umad_write(process->umad, mad);
}

static void send_frame(void *context, const uint8_t *frame, size_t size)
{
	struct process *process = context;

	hit_failpoint(process);
	if (!process->is_dead)
		ethernet_send(process->head->link, frame, size);
}

static void drop_link(void *context)
{
	struct process *process = context;

	if (!process->is_dead)
		ethernet_close(process->head->link);
}

static void write_history(void *context, const struct log_line *line)
{
	GString *history = ((struct process *)context)->head->history;

	if (history)
		g_string_append_printf(history, "%s: %s\n", line->event, line->text);
}

static void write_log(void *context, const struct log_line *line)
{
	struct process *process = context;
	struct head *head = process->head;

	if (process->is_dead)
		return;
	g_string_append_printf(head->log, "%s: %s\n", line->event, line->text);
	TRACE(head->world, TRACE_EVENTS, "%s: %s: %s", head->name, line->event, line->text);
}

static void advance_task(void *context)
{
	struct task *task = context;
	struct sim_disk *disk = &task->process->head->disk;

	if (!task->has_worked) {
		bool disk_was_busy = disk->staged.changes;
		struct meter *meter = task->process->head->job_meter;
		uint64_t began_ns = meter_begin(meter);

		task->has_worked = true;
		task->job->work(task->job);
		meter_end(meter, began_ns);
		task->wrote_disk = !disk_was_busy && disk->staged.changes;
		if (task->wrote_disk) {
			event_start(&task->event, disk->latency_us);
			return;
		}
	}
	if (task->wrote_disk)
		disk_settle(disk, true);
	process_post(task->process, INBOX_JOBS, task);
}

static void start_job(void *context, struct job *job)
{
	struct process *process = context;
	struct head *head = process->head;
	struct task *task = g_new(struct task, 1);

	*task = (struct task){ .link.data = task, .process = process, .job = job };
	g_queue_push_tail_link(&process->tasks, &task->link);
	event_init(&task->event, head->world, advance_task, task);
	if (!process->is_dead)
		event_start(&task->event, random_between(head->world, head->job_delay_min_us,
							 head->job_delay_max_us));
}

static void finish_task(struct process *process, struct task *task)
{
	g_queue_unlink(&process->tasks, &task->link);
	task->job->finish(task->job);
	g_free(task);
}

static char *write_disk(void *context, const struct disk_batch *batch)
{
	struct process *process = context;

	return process->is_dead ? NULL : disk_stage(&process->head->disk, batch);
}

static void process_free(struct process *process)
{
	twin_free(process->twin);
	while (process->tasks.head) {
		struct task *task = process->tasks.head->data;

		if (!task->has_worked)
			task->job->work(task->job);
		finish_task(process, task);
	}
	runtime_free(process->runtime);
	g_queue_clear_full(&process->inboxes[INBOX_MADS], g_free);
	g_queue_clear_full(&process->inboxes[INBOX_LINK], g_free);
	g_queue_clear(&process->inboxes[INBOX_JOBS]);
	g_queue_clear(&process->inboxes[INBOX_COMMANDS]);
	g_free(process);
}

void process_end(struct process *process)
{
	struct head *head = process->head;

	process->is_dead = true;
	head->process = NULL;
	head->failpoint.sends_left = 0;
	head->handover.pending = head->config_change.pending = 0;
	event_stop(&process->wake);
	event_stop(&process->resume);
	for (GList *link = process->tasks.head; link; link = link->next)
		event_stop(&((struct task *)link->data)->event);
	disk_settle(&head->disk, random_chance(head->world, 50));
	umad_close(process->umad);
	ethernet_close(head->link);
	if (!process->is_stepping)
		process_free(process);
}

static void read_mad(struct process *process, struct packet *packet)
{
	struct mad_packet view = umad_view(packet);
	const struct head *head = process->head;

	if (!head->tap.take || !head->tap.take(head->tap.context, &view))
		twin_receive_mad(process->twin, &view);
	g_free(packet);
}

static void read_link(struct process *process, struct segment *segment)
{
	if (ethernet_accept(process->head->link, segment)) {
		if (segment->kind == SEGMENT_OPENED)
			twin_link_opened(process->twin);
		else if (segment->kind == SEGMENT_CLOSED)
			twin_link_closed(process->twin);
		else
			twin_receive_frame(process->twin, segment->bytes, segment->size);
	}
	g_free(segment);
}

static void end_handover(void *context, const char *failure)
{
	struct process *process = context;
	struct head *head = process->head;

	if (process->is_dead)
		return;
	TRACE(head->world, TRACE_EVENTS, "%s: handover: %s", head->name,
	      failure ? failure : "done");
	if (!head->handover.pending--)
		world_fail(head->world, "%s reported the end of one handover twice", head->name);
	g_free(head->handover.failure);
	head->handover.failure = g_strdup(failure);
}

static void end_config_change(void *context, const char *failure,
			      G_GNUC_UNUSED const GPtrArray *changes)
{
	struct process *process = context;
	struct head *head = process->head;

	if (process->is_dead)
		return;
	TRACE(head->world, TRACE_EVENTS, "%s: reload: %s", head->name, failure ? failure : "done");
	head->config_change.pending--;
	g_free(head->config_change.failure);
	head->config_change.failure = g_strdup(failure);
	if (failure)
		return;

	const struct state *state = twin_state(process->twin);

	head->config_change.granted_version = state_config_version(state, UINT32_MAX)->version;
	head->config_change.granted_term = state->subnet.term;
}

static void change_config(struct process *process, enum command command)
{
	if (!twin_sm(process->twin))
		end_config_change(process, "this twin is not master", NULL);
	else
		twin_change_config(
			process->twin,
			&(struct config_change){ command < COMMAND_ROLL_BACK ? CONFIG_FROM_FILES
									     : CONFIG_FROM_BEFORE,
						 NULL,
						 command == COMMAND_APPLY_BY_FORCE ||
							 command == COMMAND_ROLL_BACK_BY_FORCE,
						 end_config_change, process });
}

static void obey(struct process *process, enum command command)
{
	if (command == COMMAND_HAND_OVER) {
		twin_hand_over(process->twin, end_handover, process);
	} else if (command == COMMAND_RELOAD) {
		twin_config_changed(process->twin);
	} else if (command == COMMAND_LOSE_ADAPTER) {
		twin_adapter_lost(process->twin);
	} else if (command == COMMAND_CALL) {
		process->head->caller.call(process->head->caller.context, process->head,
					   process->twin);
	} else if (command == COMMAND_DRAIN) {
		process->head->drainer.call(process->head->drainer.context, process->head,
					    process->twin);
	} else if (command >= COMMAND_APPLY) {
		change_config(process, command);
	} else if (!process->is_stopping) {
		process->is_stopping = true;
		twin_stop(process->twin);
	}
}

/* INBOX_COUNT if all are empty. */
static enum inbox pick_inbox(const struct process *process)
{
	enum inbox waiting[INBOX_COUNT];
	unsigned count = 0;

	for (enum inbox inbox = 0; inbox < INBOX_COUNT; inbox++)
		if (process->inboxes[inbox].length)
			waiting[count++] = inbox;
	return count ? waiting[random_below(process->head->world, count)] : INBOX_COUNT;
}

/* Hands over one input, or runs the timers. Returns false if the process has ended. */
static bool step(struct process *process, enum inbox inbox)
{
	struct head *head = process->head;
	void *input = inbox < INBOX_COUNT ? g_queue_pop_head(&process->inboxes[inbox]) : NULL;
	uint64_t began_ns = meter_begin(head->step_meter);

	process->is_stepping = true;
	process->sets = 0;
	if (inbox == INBOX_MADS)
		read_mad(process, input);
	else if (inbox == INBOX_LINK)
		read_link(process, input);
	else if (inbox == INBOX_JOBS)
		finish_task(process, input);
	else if (inbox == INBOX_COMMANDS)
		obey(process, GPOINTER_TO_UINT(input));
	else
		timers_run(process->runtime);
	meter_end(head->step_meter, began_ns);
	if (twin_refusal(process->twin) && !process->is_stopping) {
		process->is_stopping = true;
		write_log(process, &(struct log_line){ .event = "first_start_refused",
						       .text = twin_refusal(process->twin) });
	}
	if (process->is_stopping && twin_has_stopped(process->twin) &&
	    twin_flush_disk(process->twin) && !process->is_dead) {
		TRACE(head->world, TRACE_EVENTS, "%s exits", head->name);
		process_end(process);
	}
	process->is_stepping = false;
	if (process->is_dead) {
		process_free(process);
		return false;
	}
	head->observer.stepped(head->observer.context, head, process->sets);
	return true;
}

static void await_timers(struct process *process)
{
	uint64_t due_us = timers_next_us(process->runtime), now_us = read_clock(process);
	uint64_t wait_us = MIN(MAX(due_us, now_us) - now_us, SECONDS(3600));

	wait_us = wait_us * MILLION / (MILLION + process->head->clock_drift_ppm) + TURN_US;
	if (!process->wake.place || process->head->world->now_us + wait_us < process->wake.due_us)
		event_start(&process->wake, wait_us);
}

static void serve(struct process *process, bool run_timers)
{
	if (process->is_stalled || process->is_stepping)
		return;
	for (enum inbox inbox; (inbox = pick_inbox(process)) < INBOX_COUNT;)
		if (!step(process, inbox))
			return;
	if (!run_timers || step(process, INBOX_COUNT))
		await_timers(process);
}

void process_post(struct process *process, enum inbox inbox, void *input)
{
	g_queue_push_tail(&process->inboxes[inbox], input);
	serve(process, false);
}

static void wake(void *context)
{
	serve(context, true);
}

/* A process may have been stopped just after it looked for input, and so run its timers first. */
static void resume(void *context)
{
	struct process *process = context;
	struct head *head = process->head;

	TRACE(head->world, TRACE_EVENTS, "== %s resumes", head->name);
	process->is_stalled = false;
	head->running_since_us = head->world->now_us;
	if (process->is_stepping || random_chance(head->world, 50) || step(process, INBOX_COUNT))
		serve(process, true);
}

static void take_mad(void *context, struct packet *packet)
{
	process_post(context, INBOX_MADS, packet);
}

static int take_pkey_events(void *context)
{
	struct head *head = context;
	int count = (int)head->port->pkey_events;

	head->port->pkey_events = 0;
	return head->has_verbs ? count : -1;
}

static void set_is_sm(void *context)
{
	struct process *process = context;

	if (!process->is_dead)
		port_set_is_sm(process->head->port, true);
}

void process_start(struct head *head)
{
	struct process *process = g_new0(struct process, 1);
	struct platform platform = { process,	read_clock, send_mad,
				     start_job, write_log,  .write_history = write_history };

	head->process = process;
	head->running_since_us = head->world->now_us;
	head->failpoint.sends_left = 0;
	process->head = head;
	event_init(&process->wake, head->world, wake, process);
	event_init(&process->resume, head->world, resume, process);
	process->runtime = runtime_new(&platform, random_below(head->world, UINT64_MAX));
	process->umad = umad_open(head->port, take_mad, process);
	process->twin =
		twin_new(&(struct twin_setup){ .runtime = process->runtime,
					       .config = head->config,
					       .port_guid = head->port->guid,
					       .stored = disk_load(&head->disk, head->world),
					       .link = { process, send_frame, drop_link },
					       .disk = { process, write_disk },
					       .pkey_events = { head, take_pkey_events },
					       .is_sm = { process, set_is_sm } });
	event_start(&process->wake, TURN_US);
}
