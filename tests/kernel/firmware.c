/*
 * A simulated fat tree, in real time: firmware LEAVES HOSTS_PER_LEAF NODE...
 *
 * The running kernel drives the nodes named, and the rest are simulated hosts. The first is head-a,
 * the last head-b, and the others node1 onward. Each line of input is NODE SETTING VALUE, or NODE
 * alone, and is answered with a line of JSON about that node. The simulator's trace goes to
 * standard error.
 */
#include "tests/kernel/adapter.h"
#include "tests/sim/host.h"
#include "tests/sim/topology.h"

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
	SEED = 1,
	MESSAGES_PER_TURN = 64,
};

struct firmware {
	struct world world;
	struct fabric *fabric;
	GPtrArray *adapters;
	FILE *answers;
	int64_t started_us;
};

static void set_present(struct adapter *adapter, unsigned value)
{
	if (value && adapter->fd < 0)
		adapter_add(adapter);
	else if (!value && adapter->fd >= 0)
		adapter_remove(adapter);
}

static void set_power(struct adapter *adapter, unsigned value)
{
	device_set_power(adapter->port->device, value);
}

static void set_cable(struct adapter *adapter, unsigned value)
{
	cable_set_plugged(adapter->port, value);
}

static void set_mute(struct adapter *adapter, unsigned value)
{
	device_set_sickness(adapter->port->device, (struct sickness){ .is_mute = value });
}

static void set_pkey_event(struct adapter *adapter, unsigned value)
{
	adapter->raises_pkey_event = value;
}

static void set_acks(struct adapter *adapter, unsigned value)
{
	adapter->acks_left = value;
}

static void set_watch_joins(struct adapter *adapter, unsigned value)
{
	adapter->sa.is_watching = value;
}

static const struct {
	const char *name;
	void (*set)(struct adapter *adapter, unsigned value);
} settings[] = {
	{ "present", set_present },
	{ "power", set_power },
	{ "cable", set_cable },
	{ "mute", set_mute },
	{ "pkey_event", set_pkey_event },
	{ "acks", set_acks },
	{ "watch_joins", set_watch_joins },
};

static void apply_setting(struct adapter *adapter, const char *name, const char *value)
{
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		if (g_str_equal(settings[i].name, name) && value) {
			settings[i].set(adapter, strtoul(value, NULL, 0));
			adapter_update(adapter);
			return;
		}
	errx(EXIT_FAILURE, "cannot set %s", name);
}

static unsigned count_pkeys(const struct sim_port *port)
{
	unsigned count = 0;

	for (size_t i = 0; i < PORT_PKEYS_MAX; i++)
		count += !!(port->pkeys[i] & PKEY_BASE_MASK);
	return count;
}

static void describe(const struct adapter *adapter, FILE *to)
{
	const struct sim_port *port = adapter->port;
	const struct {
		const char *name;
		uint64_t value;
	} fields[] = {
		{ "guid", port->guid },
		{ "pkeys", count_pkeys(port) },
		{ "times_told", port->times_told },
		{ "joins", adapter->sa.joins },
		{ "repeated_joins", adapter->sa.repeated_joins },
		{ "paths", adapter->sa.paths },
		{ "misdirected", adapter->sa.misdirected },
		{ "segments", adapter->sa.segments },
		{ "local_sets", adapter->local_sets },
		{ "local_unanswered", adapter->local_unanswered },
		{ "illegal_sets", port->device->fabric->counts.illegal_sets },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		fprintf(to, "%s\"%s\": %" PRIu64, i ? ", " : "{", fields[i].name, fields[i].value);
	fputs("}\n", to);
	fflush(to);
}

/* Returns false at the end of the input. The next line comes only after this one's answer. */
static bool obey(struct firmware *firmware)
{
	char line[BUFSIZ];

	if (!fgets(line, sizeof line, stdin))
		return false;

	g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 3);

	EACH_ITEM(struct adapter, adapter, firmware->adapters) {
		if (g_strcmp0(adapter->port->device->name, words[0]))
			continue;
		if (words[1])
			apply_setting(adapter, words[1], words[2]);
		describe(adapter, firmware->answers);
		return true;
	}
	errx(EXIT_FAILURE, "the kernel drives no such node: %s", line);
}

static void build(struct firmware *firmware, const struct topology *topology,
		  const char *const *driven)
{
	struct fabric *fabric = firmware->fabric = fabric_new(&firmware->world);

	topology_build(fabric, topology);
	firmware->adapters = g_ptr_array_new();
	for (unsigned last = fabric->adapter_ports->len - 1, i = last + 1; i--;) {
		struct sim_port *port = fabric->adapter_ports->pdata[i];
		char *name = port->device->name;

		if (i && i < last)
			g_snprintf(name, sizeof port->device->name, "node%u", i);
		else
			g_strlcpy(name, i ? "head-b" : "head-a", sizeof port->device->name);
		if (!g_strv_contains(driven, name))
			continue;
		g_ptr_array_remove_index(fabric->adapter_ports, i);
		g_ptr_array_add(firmware->adapters, adapter_new(port));
	}
	hosts_new(fabric);
	EACH_ITEM(struct adapter, adapter, firmware->adapters)
		adapter_add(adapter);
}

static uint64_t elapsed_us(const struct firmware *firmware)
{
	return g_get_monotonic_time() - firmware->started_us;
}

static void catch_up(struct firmware *firmware)
{
	struct world *world = &firmware->world;
	uint64_t now_us = elapsed_us(firmware);

	world_run(world, MAX(now_us, world->now_us) - world->now_us);
	EACH_ITEM(struct adapter, adapter, firmware->adapters)
		adapter_update(adapter);
}

/* Until the next event, or until one of these can be read: each adapter, and then the input. */
static void await(const struct firmware *firmware, struct pollfd *fds)
{
	unsigned count = 0;
	uint64_t now_us = elapsed_us(firmware);
	uint64_t wait_us =
		CLAMP(world_next_us(&firmware->world), now_us, now_us + US_PER_S) - now_us;

	EACH_ITEM(struct adapter, adapter, firmware->adapters)
		fds[count++] = (struct pollfd){ adapter->fd, .events = POLLIN };
	fds[count++] = (struct pollfd){ STDIN_FILENO, .events = POLLIN };
	ppoll(fds, count, &(struct timespec){ wait_us / US_PER_S, wait_us % US_PER_S * 1000 },
	      NULL);
}

static void run(struct firmware *firmware)
{
	unsigned count = firmware->adapters->len;
	g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);

	firmware->started_us = g_get_monotonic_time();
	do {
		await(firmware, fds);
		catch_up(firmware);
		for (unsigned i = 0; i < count; i++)
			for (unsigned left = fds[i].revents ? MESSAGES_PER_TURN : 0;
			     left && adapter_serve(firmware->adapters->pdata[i]); left--)
				;
	} while (!fds[count].revents || obey(firmware));
}

int main(int argc, char **argv)
{
	static struct firmware firmware;

	if (argc < 4)
		errx(2, "usage: firmware LEAVES HOSTS_PER_LEAF NODE...");
	firmware.answers = fdopen(dup(STDOUT_FILENO), "w");
	dup2(STDERR_FILENO, STDOUT_FILENO);
	world_init(&firmware.world, SEED, TRACE_EVENTS);
	build(&firmware,
	      &(struct topology){ .leaves = strtoul(argv[1], NULL, 10),
				  .hosts = strtoul(argv[2], NULL, 10) },
	      (const char *const *)argv + 3);
	run(&firmware);
	return EXIT_SUCCESS;
}
