#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/base/text.h"
#include "sm/base/timer.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"

LOG_EVENT(twice_a_minute, LEVEL_INFO, 2);
COUNTER(widgets, "Widgets seen.");
ALARM(on_fire, ALARM_PAIR, "Put it out.");

TEST(repeated_lines_fold_and_are_all_counted)
{
	struct fake_platform *fake = fake_platform_new();

	for (int i = 0; i < 5; i++)
		log_emit(fake->runtime, &twice_a_minute, "line %d", i);
	fake_platform_run(fake, 30 * US_PER_S);
	log_emit(fake->runtime, &twice_a_minute, "later");
	counter_add(fake->runtime, &widgets, 3);

	assert_string_equal(fake->log->str, "twice_a_minute: line 0\n"
					    "twice_a_minute: line 1\n"
					    "twice_a_minute: later (and 3 more like it)\n");
	assert_int_equal(counter_value(fake->runtime, "twice_a_minute"), 6);
	assert_int_equal(counter_value(fake->runtime, "widgets"), 3);
	fake_platform_free(fake);
}

TEST(an_alarm_is_logged_when_it_begins_and_ends)
{
	struct fake_platform *fake = fake_platform_new();

	for (int i = 0; i < 3; i++)
		alarm_raise(fake->runtime, &on_fire, "rack %d", 7);
	assert_string_equal(alarm_text(fake->runtime, alarm_named("on_fire")), "rack 7");
	for (int i = 0; i < 3; i++)
		alarm_clear(fake->runtime, &on_fire);

	assert_string_equal(fake->log->str, "alarm_raised: on_fire: rack 7. Put it out.\n"
					    "alarm_cleared: on_fire is over (it was: rack 7)\n");
	fake_platform_free(fake);
}

TEST(hostile_text_becomes_one_harmless_line)
{
	g_autofree char *once = text_printable("a\n\x1b[2J\xff\xc2\x9b\xe2\x80\xa8 é");
	g_autofree char *twice = text_printable(once);

	assert_string_equal(once, "a\\u{a}\\u{1b}[2J\xef\xbf\xbd\\u{9b}\\u{2028} é");
	assert_string_equal(twice, once);
}

static void expect_list(const char *items, const char *expected)
{
	g_autoptr(GString) text = g_string_new("list: ");
	unsigned count = 0;

	for (; *items; items++)
		if (text_list_next(text, &count))
			g_string_append_c(text, *items);
	text_list_end(text, count);
	assert_string_equal(text->str, expected);
}

TEST(a_list_names_five_and_counts_the_rest)
{
	expect_list("a", "list: a");
	expect_list("abcde", "list: a; b; c; d; e");
	expect_list("abcdefg", "list: a; b; c; d; e; and 2 more");
}

struct slices {
	struct timer timer;
	int count;
};

static void run_slice(void *context)
{
	struct slices *slices = context;

	slices->count++;
	timer_start(&slices->timer, 0);
}

TEST(a_timer_of_no_delay_yields_between_firings)
{
	struct fake_platform *fake = fake_platform_new();
	struct slices slices = { .count = 0 };

	timer_init(&slices.timer, fake->runtime, run_slice, &slices);
	timer_start(&slices.timer, 0);
	timer_start_within(&slices.timer, 500);
	timers_run(fake->runtime);
	assert_int_equal(slices.count, 1);
	assert_int_equal(timers_next_us(fake->runtime), fake->now_us);
	timer_stop(&slices.timer);
	assert_int_equal(timers_next_us(fake->runtime), NEVER);
	fake_platform_free(fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(repeated_lines_fold_and_are_all_counted),
		cmocka_unit_test(an_alarm_is_logged_when_it_begins_and_ends),
		cmocka_unit_test(hostile_text_becomes_one_harmless_line),
		cmocka_unit_test(a_list_names_five_and_counts_the_rest),
		cmocka_unit_test(a_timer_of_no_delay_yields_between_firings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
