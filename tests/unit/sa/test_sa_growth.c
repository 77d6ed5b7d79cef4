/*
 * A change to one registration costs about the same however many its port has, so dropping them all
 * is linear. Work is counted in instructions, by single steps. A standby runs the same state_apply.
 */
#include "sm/model/registry.h"
#include "tests/unit/sa/fixture.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FEW = 100,
	MANY = 10000,
	GROWTH_MAX = 2,
	SERVICE_COMPONENTS = 0x57,
};

typedef void operation(struct fixture *net, unsigned id, bool is_wanted);

/* Of dropping a registration and making it again, in a child. It gives up past `most`. */
static unsigned count_instructions(struct fixture *net, operation *change, unsigned id,
				   unsigned most)
{
	unsigned count = 0;
	int status;
	pid_t child = fork();

	assert_true(child >= 0);
	if (!child) {
		if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL)) {
			raise(SIGSTOP);
			change(net, id, false);
			change(net, id, true);
		}
		raise(SIGKILL);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		if (++count > most || ptrace(PTRACE_SINGLESTEP, child, NULL, NULL))
			kill(child, SIGKILL);
	return count;
}

/* A scan from either end has far to go to the middle. */
static void expect_no_growth(struct fixture *net, operation *change)
{
	for (unsigned id = 1; id <= FEW; id++)
		change(net, id, true);

	unsigned among_few = count_instructions(net, change, FEW / 2, UINT_MAX);

	if (!among_few)
		skip(); /* tracing is forbidden here */
	for (unsigned id = FEW + 1; id <= MANY; id++)
		change(net, id, true);
	assert_in_range(count_instructions(net, change, MANY / 2, GROWTH_MAX * among_few),
			among_few / GROWTH_MAX, GROWTH_MAX * among_few);
}

static void change_service(struct fixture *net, unsigned id, bool is_wanted)
{
	fixture_send(net, NEAR, is_wanted ? METHOD_SET : METHOD_DELETE, &service_record_type,
		     SERVICE_COMPONENTS,
		     &(struct sa_service_record){ id, GID(NEAR), 0xffff, .lease_s = 1000 });
}

SA_TEST(services_and_their_leases)
{
	fixture_configure(net, "max_port_services", "1000000");
	expect_no_growth(net, change_service);
	assert_int_equal(tree_size(fixture_endport(net, NEAR)->services), MANY);
}

static void change_subscription(struct fixture *net, unsigned id, bool is_wanted)
{
	fixture_send(net, NEAR, METHOD_SET, &inform_info_type, 0,
		     &(struct inform_info){ .subscribe = is_wanted, .trap_number = id });
}

SA_TEST(subscriptions)
{
	fixture_configure(net, "max_port_subscriptions", "1000000");
	expect_no_growth(net, change_subscription);
	assert_int_equal(tree_size(fixture_endport(net, NEAR)->subscriptions), MANY);
}

static void change_member(struct fixture *net, unsigned mlid, uint64_t gid_guid, bool is_wanted)
{
	struct member_record member = { mlid, gid_guid, PORT_GUID(NEAR), .join_state = 1 };

	if (is_wanted)
		state_put_member(net->state, &member);
	else
		registry_leave(net->state, &member);
}

static void change_group(struct fixture *net, unsigned id, bool is_wanted)
{
	if (is_wanted)
		state_put_group(net->state, &(struct group_record){ MLID_FIRST + id,
								    .attribute.mgid.guid = id });
	change_member(net, MLID_FIRST + id, PORT_GUID(NEAR), is_wanted);
}

SA_TEST(groups_of_one_port)
{
	expect_no_growth(net, change_group);
	assert_int_equal(fixture_endport(net, NEAR)->members.length, MANY);
}

static void change_broadcast_member(struct fixture *net, unsigned id, bool is_wanted)
{
	change_member(net, MLID_FIRST, id, is_wanted);
}

SA_TEST(members_of_one_group)
{
	expect_no_growth(net, change_broadcast_member);
	assert_int_equal(tree_size(state_group(net->state, MLID_FIRST)->members), MANY);
}

SA_TEST(what_is_renewed_under_an_unrenewed_alias_goes_with_it)
{
	const struct endport *endport = fixture_endport(net, NEAR);
	struct endport_record told = endport->record;

	registry_set_alias(net->state, endport, 1, 0xa1);
	told.generation++;
	state_put_endport(net->state, &told);
	registry_set_alias(net->state, endport, GUID_BLOCK_SIZE, 0xa2);
	for (uint64_t alias = 0xa1; alias <= 0xa2; alias++)
		state_put_service(net->state,
				  &(struct service_record){ told.guid, 1, alias,
							    .generation = told.generation });
	registry_drop_unrenewed(net->state, endport);
	assert_null(state_alias(net->state, 0xa1));
	assert_int_equal(endport->record.pending_guid_blocks, 3);
	assert_int_equal(tree_size(endport->services), 1);
	assert_non_null(endport_service(
		endport, &(struct service_record){ told.guid, 1, .gid_guid = 0xa2 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(services_and_their_leases),
		WITH_SUBNET(subscriptions),
		WITH_SUBNET(groups_of_one_port),
		WITH_SUBNET(members_of_one_group),
		WITH_SUBNET(what_is_renewed_under_an_unrenewed_alias_goes_with_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
