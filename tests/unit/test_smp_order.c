#include "sm/mad/smp_window.h"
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

TEST(a_reading_that_was_overtaken_is_made_again)
{
	struct fake_platform *fake = fake_platform_new();
	struct smp_window *window = smp_window_new(&(struct smp_window_setup){
		.runtime = fake->runtime, .limits = { 4, 4, 200, 3 }, .find_route = find_route });
	g_autoptr(GString) readings = g_string_new(NULL);
	struct smp_request get = { .attribute = SMP_PORT_INFO,
				   .done = note_reading,
				   .context = readings };

	smp_send(window, &get);
	smp_send(window, &get);
	answer(fake, window, 1, 'b');
	answer(fake, window, 0, 'a');
	assert_int_equal(fake->sent->len, 3);
	answer(fake, window, 2, 'c');
	assert_string_equal(readings->str, "bc");
	smp_window_free(window);
	fake_platform_free(fake);
}

TEST(the_late_reply_to_a_set_is_no_reading)
{
	struct fake_platform *fake = fake_platform_new();
	struct smp_window *window = smp_window_new(&(struct smp_window_setup){
		.runtime = fake->runtime, .limits = { 4, 4, 200, 3 }, .find_route = find_route });
	g_autoptr(GString) readings = g_string_new(NULL);
	struct smp_request get = { .attribute = SMP_PORT_INFO,
				   .done = note_reading,
				   .context = readings };
	struct smp_request set = get;

	set.set = (const uint8_t[SMP_DATA_SIZE]){ 0 };
	set.fixed_route = &(struct smp_route){ 0 };
	smp_send(window, &set);
	smp_send(window, &get);
	answer(fake, window, 1, 'b');
	answer(fake, window, 0, 'a');
	assert_int_equal(fake->sent->len, 2);
	assert_string_equal(readings->str, "b!");
	smp_window_free(window);
	fake_platform_free(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reading_that_was_overtaken_is_made_again),
		cmocka_unit_test(the_late_reply_to_a_set_is_no_reading),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
