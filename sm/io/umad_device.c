#include "sm/io/umad_device.h"

#include "sm/base/util.h"
#include "sm/io/verbs_events.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <limits.h>
#include <unistd.h>

enum {
	PHYSICAL_LINK_UP = 5,
	CAPABILITY_IS_SM_DISABLED = 1 << 10, /* how Linux marks a port that has no QP0 */
	METHOD_GET_TRACE_TABLE = 0x13,
	DRAINED_AFTER_MS = 100,
	LONGEST_DRAIN_MS = 500,
};

#define METHOD_BIT(name) (1L << METHOD_##name)
#define SMP_METHODS (METHOD_BIT(GET) | METHOD_BIT(SET) | METHOD_BIT(TRAP))
#define SA_METHODS                                                                                 \
	(METHOD_BIT(GET) | METHOD_BIT(SET) | METHOD_BIT(GET_TABLE) | METHOD_BIT(GET_TRACE_TABLE) | \
	 METHOD_BIT(GET_MULTI) | METHOD_BIT(DELETE))

static const struct agent_kind {
	uint8_t mgmt_class, version, rmpp_version, qp;
	long methods; /* the requests that it receives; responses need no bit */
} agent_kinds[] = {
	{ CLASS_SMP_DIRECTED, 1, 0, 0, SMP_METHODS },
	{ CLASS_SMP_LID_ROUTED, 1, 0, 0, SMP_METHODS },
	{ CLASS_SA, 2, 1, 1, SA_METHODS },
	{ CLASS_PERFORMANCE, 1, 0, 1, 0 },
};

struct local_port {
	char adapter[UMAD_CA_NAME_LEN];
	int number;
	uint64_t guid;
	bool link_up, has_qp0;
};

struct umad_device {
	struct local_port port;
	char *name;
	int fds[UMAD_DEVICE_MAX_FDS], issm_fd;
	struct umad_agent agents[G_N_ELEMENTS(agent_kinds)];
	struct verbs_events *events;
	bool is_open;
};

static void add_adapter_ports(GArray *ports, const char *adapter_name)
{
	umad_ca_t adapter;

	if (umad_get_ca(adapter_name, &adapter) < 0)
		return;
	for (int number = 0; number <= adapter.numports; number++) {
		const umad_port_t *found = adapter.ports[number];

		if (!found || g_str_equal(found->link_layer, "Ethernet"))
			continue;

		struct local_port port = {
			.number = number,
			.guid = be64toh(found->port_guid),
			.link_up = found->phys_state == PHYSICAL_LINK_UP,
			.has_qp0 = !(be32toh(found->capmask) & CAPABILITY_IS_SM_DISABLED),
		};

		g_strlcpy(port.adapter, adapter_name, sizeof port.adapter);
		g_array_append_val(ports, port);
	}
	umad_release_ca(&adapter);
}

static GArray *list_ports(void)
{
	GArray *ports = g_array_new(FALSE, FALSE, sizeof(struct local_port));
	struct umad_device_node *adapters = umad_get_ca_device_list();

	if (adapters)
		umad_sort_ca_device_list(&adapters, 0);
	for (const struct umad_device_node *at = adapters; at; at = at->next)
		add_adapter_ports(ports, at->ca_name);
	umad_free_ca_device_list(adapters);
	return ports;
}

/* The first whose link is up, or else the first. */
static const struct local_port *find_port(const GArray *ports, uint64_t guid, bool has_qp0)
{
	const struct local_port *best = NULL;

	for (unsigned i = 0; i < ports->len; i++) {
		const struct local_port *port = &g_array_index(ports, struct local_port, i);

		if ((!guid || port->guid == guid) && port->has_qp0 == has_qp0 &&
		    (!best || port->link_up > best->link_up))
			best = port;
	}
	return best;
}

static unsigned count_qp0_ports(const GArray *ports, uint64_t guid)
{
	unsigned count = 0;

	for (unsigned i = 0; i < ports->len; i++) {
		const struct local_port *port = &g_array_index(ports, struct local_port, i);

		count += port->has_qp0 && (!guid || port->guid == guid);
	}
	return count;
}

bool umad_device_choose(uint64_t *guid)
{
	g_autoptr(GArray) ports = list_ports();
	const struct local_port *port = find_port(ports, *guid, true);

	if (!port)
		return true;
	if (!port->link_up && count_qp0_ports(ports, *guid) > count_qp0_ports(ports, port->guid))
		return false;
	*guid = port->guid;
	return true;
}

static char *explain_missing_port(const GArray *ports, uint64_t guid)
{
	if (!ports->len)
		return g_strdup("this machine has no InfiniBand port; are the adapter's driver and "
				"ib_umad loaded?");

	GString *text = g_string_new("there is no port that can run a subnet manager");

	if (guid)
		g_string_append_printf(text, " and has the GUID " GUID_FORMAT, guid);
	for (unsigned i = 0; i < ports->len; i++) {
		const struct local_port *port = &g_array_index(ports, struct local_port, i);

		g_string_append_printf(text, "%s %s port %d is " GUID_FORMAT "%s", i ? "," : ";",
				       port->adapter, port->number, port->guid,
				       port->has_qp0 ? "" : " (subnet management is disabled)");
	}
	return g_string_free(text, FALSE);
}

static char *open_port(const struct local_port *port, int *fd)
{
	errno = 0;
	*fd = umad_open_port(port->adapter, port->number);
	if (*fd >= 0)
		return NULL;

	int cause = *fd == -EIO && errno ? errno : -*fd;

	return g_strdup_printf("cannot open the umad device of %s port %d: %s%s", port->adapter,
			       port->number, g_strerror(cause),
			       cause == EOPNOTSUPP ? "; is ib_umad loaded?" : "");
}

static char *register_agents(struct umad_device *device, bool takes_requests)
{
	for (size_t i = 0; i < G_N_ELEMENTS(agent_kinds); i++) {
		const struct agent_kind *kind = &agent_kinds[i];
		struct umad_agent *agent = &device->agents[i];
		long methods[16 / sizeof(long)] = { kind->methods };

		agent->fd = device->fds[kind->qp] >= 0 ? device->fds[kind->qp] : device->fds[0];
		agent->id = umad_register(agent->fd, kind->mgmt_class, kind->version,
					  kind->rmpp_version,
					  takes_requests && kind->methods ? methods : NULL);
		if (agent->id >= 0)
			continue;

		int cause = errno; /* the result is -EPERM whatever went wrong */

		return g_strdup_printf(
			"cannot register for management class 0x%02x on %s: %s%s", kind->mgmt_class,
			device->name, g_strerror(cause),
			cause == EINVAL ? "; another subnet manager probably holds the port" : "");
	}
	return NULL;
}

char *umad_device_set_is_sm(struct umad_device *device)
{
	const struct local_port *port = &device->port;
	char path[PATH_MAX];

	if (umad_get_issm_path(port->adapter, port->number, path, sizeof path) < 0)
		return g_strdup_printf("%s has no issm device", device->name);
	device->issm_fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (device->issm_fd >= 0)
		return NULL;
	if (errno == EAGAIN)
		return g_strdup_printf("another subnet manager holds %s", device->name);
	return g_strdup_printf("cannot open %s: %s", path, g_strerror(errno));
}

struct umad_device *umad_device_open(uint64_t guid, enum umad_access access, char **error)
{
	g_autoptr(GArray) ports = list_ports();
	const struct local_port *port = find_port(ports, guid, true);

	if (!port) {
		*error = explain_missing_port(ports, guid);
		return NULL;
	}

	/* Linux shows each plane as a port with a QP0, and all of them with one GUID. */
	unsigned planes = count_qp0_ports(ports, port->guid);

	if (planes > 1) {
		*error = g_strdup_printf("the port " GUID_FORMAT
					 " of %s is planarised (XDR), with %u "
					 "planes; twinsm cannot manage such a fabric",
					 port->guid, port->adapter, planes);
		return NULL;
	}

	const struct local_port *qp1_port = find_port(ports, port->guid, false);
	const struct local_port *host_port = qp1_port ? qp1_port : port;
	struct umad_device *device = g_new(struct umad_device, 1);

	*device = (struct umad_device){
		.port = *port,
		.name = g_strdup_printf("%s port %d", port->adapter, port->number),
		.fds = { -1, -1 },
		.issm_fd = -1,
	};
	device->events = verbs_events_open(host_port->adapter, host_port->number);
	*error = open_port(port, &device->fds[0]);
	if (!*error && qp1_port)
		*error = open_port(qp1_port, &device->fds[1]);
	/* IsSM invites requests, so the agents must be there first. */
	if (!*error)
		*error = register_agents(device, access != UMAD_READS);
	if (!*error && access == UMAD_IS_SM)
		*error = umad_device_set_is_sm(device);
	device->is_open = !*error;
	if (*error)
		g_clear_pointer(&device, umad_device_close);
	return device;
}

/* ibsim's library crashes on a MAD that arrives after the close, so those under way are awaited. */
static void drain(int fd)
{
	int64_t deadline_us = g_get_monotonic_time() + LONGEST_DRAIN_MS * G_TIME_SPAN_MILLISECOND;
	g_autofree void *room = g_malloc(umad_size() + MAD_SIZE);

	while (g_get_monotonic_time() < deadline_us &&
	       umad_recv(fd, room, &(int){ MAD_SIZE }, DRAINED_AFTER_MS) >= 0)
		;
}

void umad_device_close(struct umad_device *device)
{
	if (device->issm_fd >= 0)
		close(device->issm_fd);
	if (device->is_open)
		drain(device->fds[0]);
	for (unsigned i = 0; umad_device_fd(device, i) >= 0; i++)
		umad_close_port(device->fds[i]);
	g_clear_pointer(&device->events, verbs_events_close);
	g_free(device->name);
	g_free(device);
}

uint64_t umad_device_guid(const struct umad_device *device)
{
	return device->port.guid;
}

const char *umad_device_name(const struct umad_device *device)
{
	return device->name;
}

int umad_device_take_pkey_events(struct umad_device *device)
{
	return device->events ? (int)verbs_events_take(device->events) : -1;
}

int umad_device_fd(const struct umad_device *device, unsigned index)
{
	return index < UMAD_DEVICE_MAX_FDS ? MAX(device->fds[index], -1) : -1;
}

const struct umad_agent *umad_device_agent(const struct umad_device *device, uint8_t mgmt_class)
{
	for (size_t i = 0; i < G_N_ELEMENTS(agent_kinds); i++)
		if (agent_kinds[i].mgmt_class == mgmt_class)
			return &device->agents[i];
	return NULL;
}
