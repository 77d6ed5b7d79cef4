#include "sm/io/umad_port.h"

#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/io/umad_packet.h"
#include "sm/io/umad_poller.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

enum {
	SLICE_NS = 1000 * 1000,
	REOPEN_EVERY_MS = 250,
	/* More than are answered, so that a flood is dropped here, not queued in the kernel. */
	READS_PER_ROUND = 256,
	DELIVERIES_PER_ROUND = 32,
};

LOG_EVENT(port_opened, LEVEL_INFO, 6);
LOG_EVENT(mad_send_failed, LEVEL_WARNING, 2);
LOG_EVENT(mad_withheld, LEVEL_ERROR, 2);
ALARM(adapter_lost, ALARM_PAIR, "See the kernel log. The port is reopened as soon as it is back.");
COUNTER(umad_received, "MADs read from the port.");
COUNTER(umad_sent, "MADs written to the port.");
COUNTER(umad_shed, "MADs dropped because too many were waiting.");
COUNTER(umad_unreadable, "Messages dropped for their length or their status.");
COUNTER(umad_duplicate_replies, "Replies refused because the same one was still being sent.");

struct waiting_mad {
	GList place;
	struct mad_packet packet;
	uint8_t bytes[];
};

struct attachment {
	struct umad_device *device;
	struct umad_poller *pollers[UMAD_DEVICE_MAX_FDS];
};

struct umad_port {
	struct runtime *runtime;
	struct mad_receiver receiver;
	uint64_t guid;
	enum umad_access access, spare_access;
	struct attachment attached; /* with no device while the adapter is gone */
	struct attachment spare;    /* the worker's: first what was lost, then what it has opened */
	bool closing;
	bool awaits_verbs; /* the lost adapter had a verbs device */

	/* An SMP that waited behind a storm of joins would pass for a dead port. */
	GQueue smps, others;
	bool is_smp_turn;
	uint64_t arrivals;
	size_t backlog_bytes;
	uint16_t requests_by_lid[UINT16_MAX + 1]; /* to the SA, in the backlog */
	GByteArray *read_scratch, *write_scratch;

	uv_async_t readable;
	uv_idle_t busy; /* runs while there is more than one slice could take */
	uv_timer_t reopen_timer;
	uv_work_t reopening;
};

static void attach(struct umad_port *port, struct umad_device *device)
{
	port->attached.device = device;
	for (unsigned i = 0; umad_device_fd(device, i) >= 0; i++)
		port->attached.pollers[i] =
			umad_poller_new(umad_device_fd(device, i), &port->readable);
	log_emit(port->runtime, &port_opened, "using %s, GUID " GUID_FORMAT,
		 umad_device_name(device), port->guid);
}

static void release(struct attachment *attachment)
{
	for (unsigned i = 0; i < UMAD_DEVICE_MAX_FDS; i++)
		g_clear_pointer(&attachment->pollers[i], umad_poller_free);
	g_clear_pointer(&attachment->device, umad_device_close);
}

static void reopen_on_worker(uv_work_t *work)
{
	struct umad_port *port = work->data;
	g_autofree char *error = NULL;

	release(&port->spare);
	port->spare.device = umad_device_open(port->guid, port->spare_access, &error);
}

static void start_reopening(uv_timer_t *timer);

/* Linux adds the verbs device after the umad one. A spare that lacks it is opened once more. */
static bool may_attach_spare(struct umad_port *port)
{
	if (!port->spare.device || port->spare_access != port->access)
		return false;

	bool is_early = port->awaits_verbs && umad_device_take_pkey_events(port->spare.device) < 0;

	port->awaits_verbs = false;
	return !is_early;
}

static void finish_reopening(uv_work_t *work, G_GNUC_UNUSED int status)
{
	struct umad_port *port = work->data;

	if (port->closing) {
		/* Only now: a poller that the worker was stopping could still signal it. */
		uv_close((uv_handle_t *)&port->readable, NULL);
	} else if (may_attach_spare(port)) {
		attach(port, g_steal_pointer(&port->spare.device));
		alarm_clear(port->runtime, &adapter_lost);
	} else {
		uv_timer_start(&port->reopen_timer, start_reopening, REOPEN_EVERY_MS, 0);
	}
	work->data = NULL;
}

static void start_reopening(uv_timer_t *timer)
{
	struct umad_port *port = timer->data;

	port->spare_access = port->access;
	port->reopening.data = port;
	uv_queue_work(timer->loop, &port->reopening, reopen_on_worker, finish_reopening);
}

/* The kernel cannot finish removing an adapter while we hold its files. */
static void lose_device(struct umad_port *port, int cause)
{
	alarm_raise(port->runtime, &adapter_lost, "%s is gone (%s)",
		    umad_device_name(port->attached.device), g_strerror(cause));
	port->awaits_verbs = umad_port_take_pkey_events(port) >= 0;
	port->spare = port->attached;
	port->attached = (struct attachment){ 0 };
	start_reopening(&port->reopen_timer);
	port->receiver.lost(port->receiver.context);
}

static size_t cost_of(const struct mad_packet *packet)
{
	return sizeof(struct waiting_mad) + packet->length;
}

static bool is_sa_request(const struct mad_packet *packet)
{
	return mad_class_of(packet) == CLASS_SA && mad_is_request(packet);
}

static bool has_room_for(const struct umad_port *port, const struct mad_packet *packet)
{
	if (!is_sa_request(packet))
		return port->backlog_bytes < 2 * UMAD_BACKLOG_BYTES;
	return port->backlog_bytes < UMAD_BACKLOG_BYTES &&
	       port->requests_by_lid[packet->address.lid] < UMAD_BACKLOG_PER_LID;
}

static void enqueue(struct umad_port *port, const struct mad_packet *packet)
{
	counter_add(port->runtime, &umad_received, 1);
	if (!has_room_for(port, packet)) {
		counter_add(port->runtime, &umad_shed, 1);
		return;
	}

	struct waiting_mad *mad = g_malloc(cost_of(packet));

	mad->place = (GList){ .data = mad };
	mad->packet = *packet;
	mad->packet.bytes = memcpy(mad->bytes, packet->bytes, packet->length);
	mad->packet.arrival = ++port->arrivals;
	g_queue_push_tail_link(class_is_smp(mad_class_of(packet)) ? &port->smps : &port->others,
			       &mad->place);
	port->backlog_bytes += cost_of(packet);
	port->requests_by_lid[packet->address.lid] += is_sa_request(packet);
}

static unsigned count_waiting(const struct umad_port *port)
{
	return port->smps.length + port->others.length;
}

/* SMPs and other MADs alternate, so that a sweep does not keep the SA waiting either. */
static struct waiting_mad *dequeue(struct umad_port *port)
{
	port->is_smp_turn = !port->others.length || (port->smps.length && !port->is_smp_turn);

	struct waiting_mad *mad =
		g_queue_pop_head_link(port->is_smp_turn ? &port->smps : &port->others)->data;

	port->backlog_bytes -= cost_of(&mad->packet);
	port->requests_by_lid[mad->packet.address.lid] -= is_sa_request(&mad->packet);
	return mad;
}

/* Returns whether the descriptor may hold more. */
static bool read_some(struct umad_port *port, int fd)
{
	for (unsigned i = 0; i < READS_PER_ROUND; i++) {
		struct mad_packet packet;
		int result = umad_packet_read(fd, port->read_scratch, &packet);

		if (!result) {
			enqueue(port, &packet);
		} else if (result == -EBADMSG) {
			counter_add(port->runtime, &umad_unreadable, 1);
		} else {
			if (result != -EAGAIN)
				lose_device(port, -result);
			return false;
		}
	}
	return true;
}

/* Returns whether another round is worth while. */
static bool run_round(struct umad_port *port, uint64_t deadline_ns)
{
	bool more = false;

	for (unsigned i = 0; i < UMAD_DEVICE_MAX_FDS; i++)
		if (port->attached.pollers[i])
			more |= read_some(port, umad_device_fd(port->attached.device, i));
	/* Answers bring new input, and finding it now saves waking the poller's thread. */
	more |= count_waiting(port) > 1;
	for (unsigned i = 0; i < DELIVERIES_PER_ROUND && count_waiting(port); i++) {
		g_autofree struct waiting_mad *mad = dequeue(port);

		port->receiver.receive(port->receiver.context, &mad->packet);
		if (uv_hrtime() >= deadline_ns)
			break;
	}
	return more;
}

static void on_busy(uv_idle_t *busy)
{
	umad_port_poll(busy->data);
}

static void on_readable(uv_async_t *readable)
{
	umad_port_poll(readable->data);
}

void umad_port_poll(struct umad_port *port)
{
	uint64_t deadline_ns = uv_hrtime() + SLICE_NS;

	if (port->closing)
		return;
	while (run_round(port, deadline_ns))
		if (uv_hrtime() >= deadline_ns) {
			uv_idle_start(&port->busy, on_busy);
			return;
		}
	uv_idle_stop(&port->busy);
	for (unsigned i = 0; i < UMAD_DEVICE_MAX_FDS; i++)
		if (port->attached.pollers[i])
			umad_poller_arm(port->attached.pollers[i]);
}

static bool is_get(const struct mad_packet *packet)
{
	struct mad_header header;

	wire_decode(&mad_header_layout, packet->bytes, &header);
	return header.method == METHOD_GET;
}

void umad_port_send(struct umad_port *port, const struct mad_packet *packet)
{
	if (port->access == UMAD_READS && !is_get(packet)) {
		log_emit(port->runtime, &mad_withheld,
			 "withheld a MAD of class 0x%02x that is no Get, since we only read",
			 mad_class_of(packet));
		return;
	}
	if (!port->attached.device)
		return;

	const struct umad_agent *agent =
		umad_device_agent(port->attached.device, mad_class_of(packet));

	assert(agent);

	int result = umad_packet_write(agent, port->write_scratch, packet);

	if (!result)
		counter_add(port->runtime, &umad_sent, 1);
	else if (result == -EINVAL && !mad_is_request(packet))
		counter_add(port->runtime, &umad_duplicate_replies, 1);
	else
		log_emit(port->runtime, &mad_send_failed,
			 "cannot send a MAD of class 0x%02x to LID %u: %s", mad_class_of(packet),
			 packet->address.lid, g_strerror(-result));
}

struct umad_port *umad_port_open(uv_loop_t *loop, struct runtime *runtime, uint64_t guid,
				 enum umad_access access, struct mad_receiver receiver,
				 char **error)
{
	struct umad_device *device = umad_device_open(guid, access, error);

	if (!device)
		return NULL;

	struct umad_port *port = g_new0(struct umad_port, 1);

	port->runtime = runtime;
	port->receiver = receiver;
	port->access = access;
	port->guid = umad_device_guid(device);
	port->read_scratch = g_byte_array_new();
	port->write_scratch = g_byte_array_new();
	uv_async_init(loop, &port->readable, on_readable);
	uv_idle_init(loop, &port->busy);
	uv_timer_init(loop, &port->reopen_timer);
	port->readable.data = port->busy.data = port->reopen_timer.data = port;
	attach(port, device);
	return port;
}

char *umad_port_set_is_sm(struct umad_port *port)
{
	assert(port->access == UMAD_TAKES_REQUESTS);
	port->access = UMAD_IS_SM;
	return port->attached.device ? umad_device_set_is_sm(port->attached.device) : NULL;
}

void umad_port_close(struct umad_port *port)
{
	port->closing = true;
	release(&port->attached);
	uv_close((uv_handle_t *)&port->busy, NULL);
	uv_close((uv_handle_t *)&port->reopen_timer, NULL);
	if (!port->reopening.data)
		uv_close((uv_handle_t *)&port->readable, NULL);
}

void umad_port_free(struct umad_port *port)
{
	release(&port->spare);
	while (count_waiting(port))
		g_free(dequeue(port));
	g_byte_array_unref(port->read_scratch);
	g_byte_array_unref(port->write_scratch);
	g_free(port);
}

uint64_t umad_port_guid(const struct umad_port *port)
{
	return port->guid;
}

int umad_port_take_pkey_events(struct umad_port *port)
{
	return port->attached.device ? umad_device_take_pkey_events(port->attached.device) : -1;
}
