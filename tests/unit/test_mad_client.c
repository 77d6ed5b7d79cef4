#include "sm/fabric/mad_client.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"

struct fixture {
	struct fake_platform *fake;
	struct mad_client client;
	unsigned failures;
};

static void send_attempt(struct fixture *test, struct mad_request *request)
{
	const struct mad_header header = { .mgmt_class = CLASS_PERFORMANCE,
					   .attribute = 0x12,
					   .modifier = 7 };
	uint8_t bytes[MAD_SIZE] = { 0 };

	wire_encode(&mad_header_layout, &header, bytes);
	mad_client_send(&test->client, request, &(struct mad_address){ .lid = 1 }, bytes);
}

static void on_timeout(void *context, struct mad_request *request, bool may_retry)
{
	struct fixture *test = context;

	if (may_retry) {
		send_attempt(test, request);
	} else {
		test->failures++;
		g_free(request);
	}
}

static struct mad_request *start(struct fixture *test, struct mad_request request)
{
	struct mad_request *copy = g_memdup2(&request, sizeof request);

	send_attempt(test, copy);
	return copy;
}

static struct mad_header sent_header(const struct fixture *test, unsigned nth)
{
	const struct mad_packet *packet = test->fake->sent->pdata[nth];
	struct mad_header header;

	wire_decode(&mad_header_layout, packet->bytes, &header);
	return header;
}

static int set_up(void **state)
{
	struct fixture *test = *state = g_new0(struct fixture, 1);

	test->fake = fake_platform_new();
	mad_client_init(&test->client, test->fake->runtime, on_timeout, test);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *test = *state;

	mad_client_clear(&test->client);
	fake_platform_free(test->fake);
	g_free(test);
	return 0;
}

static void a_response_must_match_in_tid_class_attribute_and_modifier(void **state)
{
	struct fixture *test = *state;
	struct mad_request *request = start(test, (struct mad_request){ .timeout_ms = 100 });
	struct mad_header good = sent_header(test, 0), bad[] = { good, good, good, good };

	bad[0].tid++;
	bad[1].mgmt_class++;
	bad[2].attribute++;
	bad[3].modifier++;
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_null(mad_client_match(&test->client, &bad[i]));
	good.tid |= UINT64_C(5) << 32;
	assert_ptr_equal(mad_client_match(&test->client, &good), request);
}

static void a_short_timeout_does_not_wait_behind_a_long_one(void **state)
{
	struct fixture *test = *state;

	start(test, (struct mad_request){ .timeout_ms = 1000 });
	start(test, (struct mad_request){ .timeout_ms = 10, .retries = 2 });
	fake_platform_run(test->fake, 29 * US_PER_MS);
	assert_int_equal(test->failures, 0);
	fake_platform_run(test->fake, US_PER_MS);
	assert_int_equal(test->failures, 1);
	assert_int_equal(test->fake->sent->len, 4);
	fake_platform_run(test->fake, 970 * US_PER_MS);
	assert_int_equal(test->failures, 2);
}

static void a_kernel_timeout_is_retried_at_once_with_a_new_tid(void **state)
{
	struct fixture *test = *state;
	struct mad_request *request = start(test, (struct mad_request){ 100, .retries = 1 });
	struct mad_header first = sent_header(test, 0);

	mad_client_returned(&test->client, request);
	assert_int_equal(test->fake->sent->len, 2);
	assert_null(mad_client_match(&test->client, &first));
}

static void a_retry_that_keeps_its_tid_outwaits_the_kernel_and_takes_a_late_response(void **state)
{
	struct fixture *test = *state;
	struct mad_request *request =
		start(test, (struct mad_request){ 100, 1, .keeps_tid = true });
	struct mad_header first = sent_header(test, 0);

	mad_client_returned(&test->client, request);
	fake_platform_run(test->fake, 110 * US_PER_MS);
	assert_int_equal(test->fake->sent->len, 1);
	fake_platform_run(test->fake, 50 * US_PER_MS);
	assert_int_equal(test->fake->sent->len, 2);
	assert_ptr_equal(mad_client_match(&test->client, &first), request);
}

#define WITH_CLIENT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CLIENT(a_response_must_match_in_tid_class_attribute_and_modifier),
		WITH_CLIENT(a_short_timeout_does_not_wait_behind_a_long_one),
		WITH_CLIENT(a_kernel_timeout_is_retried_at_once_with_a_new_tid),
		WITH_CLIENT(
			a_retry_that_keeps_its_tid_outwaits_the_kernel_and_takes_a_late_response),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
