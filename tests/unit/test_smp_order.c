#include "sm/fabric/smp_window.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"

static bool find_route(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct smp_target target,
		       G_GNUC_UNUSED unsigned attempt, struct smp_route *route)
{
	*route = (struct smp_route){ 0 };
	return true;
}

static void note_reading(void *context, const struct smp_result *result)
{
	g_string_append_c(context, result->error ? '!' : (char)result->data[0]);
}

static void answer(struct fake_platform *fake, struct smp_window *window, unsigned nth,
		   char reading)
{
	const struct mad_packet *sent = fake->sent->pdata[nth];
	struct smp smp;

	wire_decode(&smp_layout, sent->bytes, &smp);
	smp.data[0] = reading;
	assert_true(smp_window_receive(window, &smp, false));
}

/* Sends `first` and then a Get, and answers them the wrong way round. */
static void expect_crossed(struct smp_request first, unsigned sends, const char *expected)
{
	struct fake_platform *fake = fake_platform_new();
	struct smp_window *window = smp_window_new(&(struct smp_window_setup){
		.runtime = fake->runtime, .limits = { 4, 4, 200, 3 }, .find_route = find_route });
	g_autoptr(GString) readings = g_string_new(NULL);
	struct smp_request get = { .attribute = SMP_PORT_INFO,
				   .done = note_reading,
				   .context = readings };

	first.attribute = get.attribute;
	first.done = get.done;
	first.context = get.context;
	smp_send(window, &first);
	smp_send(window, &get);
	answer(fake, window, 1, 'b');
	answer(fake, window, 0, 'a');
	assert_int_equal(fake->sent->len, sends);
	if (sends > 2)
		answer(fake, window, 2, 'c');
	assert_string_equal(readings->str, expected);
	smp_window_free(window);
	fake_platform_free(fake);
}

TEST(a_reading_that_was_overtaken_is_made_again)
{
	expect_crossed((struct smp_request){ 0 }, 3, "bc");
}

TEST(the_late_reply_to_a_set_is_no_reading)
{
	static const uint8_t data[SMP_DATA_SIZE];
	static const struct smp_route route;

	expect_crossed((struct smp_request){ .set = data, .fixed_route = &route }, 2, "b!");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reading_that_was_overtaken_is_made_again),
		cmocka_unit_test(the_late_reply_to_a_set_is_no_reading),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
