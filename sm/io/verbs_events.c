#include "sm/io/verbs_events.h"

#include <glib-unix.h>
#include <infiniband/verbs.h>

struct verbs_events {
	struct ibv_context *context;
	int port;
};

static struct ibv_context *open_adapter(const char *adapter)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	if (!devices)
		return NULL;
	for (struct ibv_device **device = devices; *device; device++)
		if (g_str_equal(ibv_get_device_name(*device), adapter))
			context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	return context;
}

struct verbs_events *verbs_events_open(const char *adapter, int number)
{
	struct ibv_context *context = open_adapter(adapter);

	if (!context)
		return NULL;

	struct verbs_events *events = g_new(struct verbs_events, 1);

	*events = (struct verbs_events){ context, number };
	if (!g_unix_set_fd_nonblocking(context->async_fd, TRUE, NULL))
		g_clear_pointer(&events, verbs_events_close);
	return events;
}

void verbs_events_close(struct verbs_events *events)
{
	ibv_close_device(events->context);
	g_free(events);
}

unsigned verbs_events_take(struct verbs_events *events)
{
	struct ibv_async_event event;
	unsigned count = 0;

	while (!ibv_get_async_event(events->context, &event)) {
		count += event.event_type == IBV_EVENT_PKEY_CHANGE &&
			 event.element.port_num == events->port;
		ibv_ack_async_event(&event);
	}
	return count;
}
