#include "ha/drill/withdrawals.h"
#include "tests/unit/cmocka_all.h"

/* A drill would fail between two releases that disagreed on these. */
static void withdrawal_keys_are_those_of_earlier_releases(G_GNUC_UNUSED void **state)
{
	const struct gid mgid = { 1, 2 };

	assert_int_equal(group_key(mgid), 0x16a5d9d5);
	assert_int_equal(member_key(mgid, 3), 0xcfa1eb23);
	assert_int_equal(aliases_key(4), 0xa009fa4e);
	assert_int_equal(service_key(5, 6), 0x68247c5e);
	assert_int_equal(subscription_key(7, 64), 0x4b4e592a);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(withdrawal_keys_are_those_of_earlier_releases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
