#include "tests/io/fake_umad.h"

#include <errno.h>
#include <string.h>

struct fake_umad fake;

void fake_umad_reset(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fake.adapters); i++)
		g_queue_clear_full(&fake.adapters[i].inbox, g_free);
	memset(fake.adapters, 0, sizeof fake.adapters);
	fake.register_errno = fake.send_errno = fake.interruptions = 0;
	fake.sent = fake.sent ? g_byte_array_set_size(fake.sent, 0) : g_byte_array_new();
}

void fake_umad_deliver(int fd, const ib_user_mad_t *header, const void *mad, size_t length)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fake.lock);
	ib_user_mad_t *umad = g_malloc(sizeof *umad + length);

	*umad = *header;
	umad->length = sizeof *umad + length;
	memcpy(umad + 1, mad, length);
	g_queue_push_tail(&fake.adapters[fd].inbox, umad);
	g_cond_broadcast(&fake.changed);
}

void fake_umad_set_removed(int fd, bool is_removed)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fake.lock);

	fake.adapters[fd].is_removed = is_removed;
	g_cond_broadcast(&fake.changed);
}

static struct fake_adapter *adapter_named(const char *name)
{
	struct fake_adapter *adapter = fake.adapters;

	while (!g_str_equal(adapter->name, name))
		adapter++;
	return adapter;
}

/* libibumad's own functions sort and free this. */
struct umad_device_node *umad_get_ca_device_list(void)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fake.lock);
	struct umad_device_node *head = NULL;

	for (const struct fake_adapter *adapter = fake.adapters; adapter->name; adapter++)
		if (!adapter->is_removed)
			head = g_memdup2(&(struct umad_device_node){ head, adapter->name },
					 sizeof *head);
	return head;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
	const struct fake_adapter *adapter = adapter_named(ca_name);
	umad_port_t port = {
		.port_guid = htobe64(adapter->guid),
		.phys_state = adapter->link_up ? 5 : 2,
		.capmask = htobe32(adapter->lacks_qp0 ? 0x400 : 0),
	};

	g_strlcpy(port.link_layer, adapter->is_ethernet ? "Ethernet" : "InfiniBand",
		  sizeof port.link_layer);
	*ca = (umad_ca_t){ .numports = (int)MAX(adapter->planes, 1) };
	for (int number = 1; number <= ca->numports; number++)
		ca->ports[number] = g_memdup2(&port, sizeof port);
	return 0;
}

int umad_open_port(const char *ca_name, G_GNUC_UNUSED int portnum)
{
	struct fake_adapter *adapter = adapter_named(ca_name);

	adapter->is_open = true;
	adapter->agents = 0;
	return (int)(adapter - fake.adapters);
}

int umad_close_port(int portid)
{
	fake.adapters[portid].is_open = false;
	return 0;
}

int umad_get_issm_path(const char *ca_name, G_GNUC_UNUSED int portnum, char path[], int max)
{
	adapter_named(ca_name)->agents_at_issm = adapter_named(ca_name)->agents;
	g_strlcpy(path, "/dev/null", max);
	return 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is libibumad's. */
int umad_register(int portid, int mgmt_class, G_GNUC_UNUSED int mgmt_version,
		  G_GNUC_UNUSED uint8_t rmpp_version, long method_mask[16 / sizeof(long)])
{
	errno = fake.register_errno;
	fake.adapters[portid].methods[mgmt_class] = method_mask ? method_mask[0] : 0;
	return errno ? -EPERM : (int)fake.adapters[portid].agents++;
}
/* NOLINTEND(readability-non-const-parameter) */

size_t umad_size(void)
{
	return sizeof(ib_user_mad_t);
}

void *umad_get_mad(void *umad)
{
	return (ib_user_mad_t *)umad + 1;
}

int umad_poll(int portid, int timeout_ms)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fake.lock);
	const struct fake_adapter *adapter = &fake.adapters[portid];
	int64_t end_us = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;

	while (!adapter->inbox.length && !adapter->is_removed)
		if (!g_cond_wait_until(&fake.changed, &fake.lock, end_us))
			return -ETIMEDOUT;
	return 0;
}

int umad_recv(int portid, void *umad, int *length, G_GNUC_UNUSED int timeout_ms)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fake.lock);
	struct fake_adapter *adapter = &fake.adapters[portid];
	const ib_user_mad_t *first = g_queue_peek_head(&adapter->inbox);
	int room = *length;

	*length = first ? (int)(first->length - sizeof *first) : -1;
	if (adapter->is_removed)
		return -EIO;
	if (fake.interruptions && fake.interruptions--)
		return -EINTR;
	if (!first)
		return -EAGAIN;
	if (*length > room)
		return -ENOSPC;
	memcpy(umad, first, first->length);
	g_free(g_queue_pop_head(&adapter->inbox));
	return 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	ib_user_mad_t *header = umad;

	if (fake.send_errno) {
		errno = fake.send_errno;
		return -EIO;
	}
	header->agent_id = agentid;
	header->timeout_ms = timeout_ms;
	header->retries = retries;
	g_byte_array_append(g_byte_array_set_size(fake.sent, 0), umad, sizeof *header + length);
	fake.sent_fd = portid;
	return 0;
}
