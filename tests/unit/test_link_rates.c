/* The count of like links is kept up change by change, and must equal one made afresh. */
#include "sm/model/slow_links.h"
#include "tests/records.h"
#include "tests/unit/cmocka_all.h"

enum {
	SWITCHES = 3,
	NODES = SWITCHES + 4,
	CHANGES = 3000,
};

static const struct cable {
	uint8_t node_guid, number, far_guid, far_number;
} links[] = {
	{ 1, 1, 2, 1 }, { 1, 2, 3, 1 }, { 2, 2, 3, 2 }, { 1, 3, 4, 1 },
	{ 2, 3, 5, 1 }, { 3, 3, 6, 1 }, { 3, 4, 7, 1 },
};

static void apply(void *state, const struct change *change)
{
	state_change(state, change);
}

static struct state *copy_of(const struct state *state)
{
	struct state *copy = state_new();

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		list_records(state, kind, &(struct change_sink){ apply, copy });
	return copy;
}

static void put_node(struct state *state, uint64_t guid, GRand *dice)
{
	state_put_node(state, &(struct node_record){
				      .guid = guid,
				      .info = { .type = guid <= SWITCHES ? NODE_SWITCH : NODE_CA,
						.port_count = guid <= SWITCHES ? 4 : 1,
						.vendor_id = !g_rand_int_range(dice, 0, 4),
						.device_id = !g_rand_int_range(dice, 0, 4) } });
}

/* One field at a time, so that no other change makes up for one that is missed. */
static void change_port(struct state *state, const struct port *port, GRand *dice)
{
	struct port_record record = { port->node->record.guid, port->number, .info = port->info };
	bool coin = g_rand_boolean(dice);

	switch (g_rand_int_range(dice, 0, 4)) {
	case 0:
		record.info.state = g_rand_int_range(dice, PORT_DOWN, PORT_ACTIVE + 1);
		break;
	case 1:
		record.info.width_active = coin ? 1 : 2;
		break;
	case 2:
		record.info.speed_active = coin ? 1 : 4;
		break;
	default:
		record.info.width_supported = coin ? 3 : 7;
	}
	state_put_port(state, &record);
}

TEST(links_are_counted_again_whenever_that_matters)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct state *state = state_new();
	unsigned slower = 0;

	for (uint64_t guid = 1; guid <= NODES; guid++)
		put_node(state, guid, dice);
	for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
		state_put_link(state,
			       &(struct link_record){ links[i].node_guid, links[i].number,
						      links[i].far_guid, links[i].far_number });
	for (unsigned i = 0; i < CHANGES; i++) {
		const struct node *node = state_node(state, g_rand_int_range(dice, 1, NODES + 1));
		int number = g_rand_int_range(dice, 0, node->record.info.port_count + 1);

		if (number)
			change_port(state, &node->ports[number], dice);
		else
			put_node(state, node->record.guid, dice);

		struct state *copy = copy_of(state);

		for (const struct cable *link = links; link < links + G_N_ELEMENTS(links); link++) {
			bool is_slower = link_has_faster_like(
				state_port(copy, link->node_guid, link->number));

			assert_int_equal(link_has_faster_like(
						 state_port(state, link->node_guid, link->number)),
					 is_slower);
			slower += is_slower;
		}
		state_free(copy);
	}
	assert_true(slower > CHANGES / 100);
	state_free(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(links_are_counted_again_whenever_that_matters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
