/* Which events count, with this file standing in for libibverbs. */
#include "sm/io/verbs_events.h"
#include "tests/unit/cmocka_all.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <unistd.h>

static struct ibv_device adapters[] = { { .name = "mlx5_0" }, { .name = "mlx5_1" } };
static struct ibv_device *listed[] = { &adapters[0], &adapters[1], NULL };
static struct ibv_context opened;
static int kernel_fd, unacknowledged;

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	assert_null(num_devices);
	return listed;
}

void ibv_free_device_list(struct ibv_device **list)
{
	assert_ptr_equal(list, listed);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	int fds[2];

	assert_int_equal(pipe(fds), 0);
	opened = (struct ibv_context){ .device = device, .async_fd = fds[0] };
	kernel_fd = fds[1];
	return &opened;
}

int ibv_close_device(struct ibv_context *context)
{
	close(kernel_fd);
	return close(context->async_fd);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	assert_true(fcntl(context->async_fd, F_GETFL) & O_NONBLOCK);
	if (read(context->async_fd, event, sizeof *event) < 0)
		return -1;
	unacknowledged++;
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	assert_non_null(event);
	unacknowledged--;
}

static void raise_event(enum ibv_event_type type, int port)
{
	struct ibv_async_event event = { .element.port_num = port, .event_type = type };

	assert_int_equal(write(kernel_fd, &event, sizeof event), sizeof event);
}

TEST(only_the_pkey_events_of_our_port_count)
{
	struct verbs_events *events = verbs_events_open("mlx5_1", 2);

	assert_ptr_equal(opened.device, &adapters[1]);
	raise_event(IBV_EVENT_PKEY_CHANGE, 1);
	raise_event(IBV_EVENT_LID_CHANGE, 2);
	assert_int_equal(verbs_events_take(events), 0);
	raise_event(IBV_EVENT_PKEY_CHANGE, 2);
	raise_event(IBV_EVENT_PKEY_CHANGE, 2);
	assert_int_equal(verbs_events_take(events), 2);
	assert_int_equal(unacknowledged, 0);
	verbs_events_close(events);
}

TEST(an_adapter_with_no_provider_cannot_be_opened)
{
	assert_null(verbs_events_open("ibsim0", 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_pkey_events_of_our_port_count),
		cmocka_unit_test(an_adapter_with_no_provider_cannot_be_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
