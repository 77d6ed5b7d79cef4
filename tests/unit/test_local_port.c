#include "ha/local_port.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"

static void ignore(G_GNUC_UNUSED void *context)
{
}

static bool is_up_after_reading(enum port_state state)
{
	struct fake_platform *fake = fake_platform_new();
	struct config *config = config_new();
	struct local_port_monitor *monitor =
		local_port_monitor_new(fake->runtime, config, ignore, NULL);
	struct smp smp;

	local_port_poll(monitor, 0);
	fake_platform_run(fake, 1);
	wire_decode(&smp_layout, ((struct mad_packet *)fake->sent->pdata[0])->bytes, &smp);
	wire_encode(&port_info_layout, &(struct port_info){ .state = state }, smp.data);
	assert_false(local_port_is_up(local_port_of(monitor)));
	assert_true(local_port_receive(monitor, &smp, false));

	bool is_up = local_port_is_up(local_port_of(monitor));

	local_port_monitor_free(monitor);
	config_free(config);
	fake_platform_free(fake);
	return is_up;
}

TEST(a_base_port0_that_shows_no_state_is_up)
{
	assert_true(is_up_after_reading(PORT_NO_CHANGE));
	assert_false(is_up_after_reading(PORT_DOWN));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_base_port0_that_shows_no_state_is_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
