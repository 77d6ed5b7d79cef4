#include "sm/mad/rates.h"
#include "tests/unit/cmocka_all.h"

#include <iba/ib_types.h>

#define MODERN                                                                                     \
	.capabilities = CAP_EXTENDED_SPEEDS | CAP_MASK2, .capabilities2 = 0x0c30 /* 2x to XDR */

static unsigned code_of(struct port_info port)
{
	return rate_code(link_mbps(&port, &port));
}

TEST(every_width_and_speed_up_to_hdr_has_the_code_that_ib_types_gives)
{
	for (unsigned width = 1; width <= 16; width <<= 1)
		for (unsigned speed = 0; speed < 6; speed++) {
			struct port_info ours = { MODERN, .width_active = width,
						  .speed_active = 1 << MIN(speed, 2),
						  .speed_ext_active =
							  speed > 2 ? 1 << (speed - 3) : 0 };
			ib_port_info_t theirs;

			wire_encode(&port_info_layout, &ours, (uint8_t *)&theirs);
			assert_int_equal(code_of(ours), ib_port_info_compute_rate(&theirs, true));
		}
}

TEST(ndr_and_xdr_have_codes)
{
	struct port_info port = { MODERN, .width_active = 2, .speed_active = 4,
				  .speed_ext_active = 8 };

	assert_int_equal(code_of(port), 21);
	port.speed_ext2 = 1 << 5;
	assert_int_equal(code_of(port), 23);
	port.width_active = 16;
	assert_int_equal(code_of(port), 21);
	port.width_active = 4;
	assert_int_equal(code_of(port), 25);
}

TEST(extended_speeds_count_only_where_the_capability_says_so)
{
	struct port_info port = {
		.width_active = 2, .speed_active = 4, .speed_ext_active = 2, .speed_ext2 = 1 << 5
	};

	assert_int_equal(link_mbps(&port, &port), 40000);
	assert_int_equal(
		link_mbps(&port, &(struct port_info){ .capabilities = CAP_EXTENDED_SPEEDS }),
		100000);
}

TEST(an_unknown_width_or_speed_is_not_guessed)
{
	assert_int_equal(code_of((struct port_info){ .width_active = 32, .speed_active = 1 }), 0);
	assert_int_equal(code_of((struct port_info){ MODERN, .width_active = 2, .speed_active = 4,
						     .speed_ext2 = 2 << 5 }),
			 0);
}

TEST(an_older_port_is_given_a_code_that_it_knows)
{
	struct port_info edr = { .capabilities = CAP_EXTENDED_SPEEDS }, xdr = { MODERN };

	assert_int_equal(rate_mbps(rate_known_to(rate_code(50000), &edr)), 40000);
	assert_int_equal(rate_mbps(rate_known_to(rate_code(800000), &edr)), 300000);
	assert_int_equal(rate_mbps(rate_known_to(rate_code(800000), &xdr)), 800000);
}

static int granted(enum scale scale, enum selector selector, uint8_t asked, uint8_t best)
{
	return constraint_apply((struct constraint){ scale, selector, asked }, &best) ? best : -1;
}

TEST(selectors_compare_speeds_and_not_codes)
{
	uint8_t sdr = 3, qdr = 7, edr_1x = 15, slowest = 2;

	assert_int_equal(granted(SCALE_RATE, SELECT_ABOVE, edr_1x, qdr), qdr);
	assert_int_equal(granted(SCALE_RATE, SELECT_ABOVE, qdr, edr_1x), -1);
	assert_int_equal(granted(SCALE_RATE, SELECT_EXACTLY, edr_1x, qdr), edr_1x);
	assert_int_equal(granted(SCALE_RATE, SELECT_EXACTLY, qdr, edr_1x), -1);
	assert_int_equal(granted(SCALE_RATE, SELECT_BELOW, sdr, qdr), 5);
	assert_int_equal(granted(SCALE_RATE, SELECT_BELOW, qdr, sdr), sdr);
	assert_int_equal(granted(SCALE_RATE, SELECT_BELOW, slowest, qdr), -1);
	assert_int_equal(granted(SCALE_MTU, SELECT_BELOW, MTU_256, MTU_4096), -1);
	assert_int_equal(granted(SCALE_LIFE, SELECT_BELOW, 0, 18), -1);
	assert_int_equal(granted(SCALE_LIFE, SELECT_EXACTLY, 0, 18), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_width_and_speed_up_to_hdr_has_the_code_that_ib_types_gives),
		cmocka_unit_test(ndr_and_xdr_have_codes),
		cmocka_unit_test(extended_speeds_count_only_where_the_capability_says_so),
		cmocka_unit_test(an_unknown_width_or_speed_is_not_guessed),
		cmocka_unit_test(an_older_port_is_given_a_code_that_it_knows),
		cmocka_unit_test(selectors_compare_speeds_and_not_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
