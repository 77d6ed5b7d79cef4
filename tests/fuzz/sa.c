/*
 * SA requests, on the subnet of the unit tests. The input is a row of MADs, so that one can undo or
 * ask for what another registered. Header bytes that a request leaves unused tell who sends it and
 * what happens to the subnet meanwhile.
 */
#include "sm/model/registry.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sa/fixture.h"

enum {
	SENDER_OFFSET = 4,
	CUT_OFFSET = 5,
	HAPPENING_OFFSET = 6,
	SUBJECT_OFFSET = 7,
	MAX_MADS = 8,
};

enum happening {
	NOTHING,
	STANDBY_LAGS,
	TIME_PASSES,
	TAKEOVER,
	PORT_LEAVES,
	PORT_IS_CONFINED,
	GROUPS_ARE_CONSOLIDATED,
	GRH_IS_USED,
	HAPPENING_COUNT,
};

static void let_happen(struct fixture *net, enum happening happening, unsigned lid)
{
	const struct endport *endport = fixture_endport(net, lid);

	net->standby_lags = happening == STANDBY_LAGS;
	net->from.has_grh = happening == GRH_IS_USED;
	net->from.gid = GID(lid);
	barrier_release(&net->barrier);
	if (happening == TIME_PASSES) {
		fake_platform_run(net->fake, lid * US_PER_S);
	} else if (happening == TAKEOVER) {
		fixture_restart_sa(net);
	} else if (happening == PORT_LEAVES && endport->port) {
		state_remove_node(net->state, &(struct node_record){ .guid = NODE_GUID(lid) });
		registry_drop_port(net->state, endport);
		sa_announce_port(net->sa, TRAP_GID_OUT_OF_SERVICE, endport);
	} else if (happening == PORT_IS_CONFINED) {
		fixture_set_pkeys(net, lid, 0x7fff, 0x8005);
	} else if (happening == GROUPS_ARE_CONSOLIDATED) {
		fixture_configure(net, "consolidate_ipv6_snm_req", "TRUE");
	}
}

static void require_well_formed(const struct mad_packet *packet)
{
	struct mad_header common;
	struct sa_header header;

	g_assert_cmpuint(packet->length, >=, SA_HEADER_SIZE);
	wire_decode(&mad_header_layout, packet->bytes, &common);
	if (common.method != METHOD_REPORT)
		count_outcome(!common.status);
	wire_decode(&sa_header_layout, packet->bytes, &header);
	g_assert_cmpuint(header.key, ==, 0);
	if (header.rmpp_flags & RMPP_ACTIVE)
		g_assert_cmpuint((packet->length - SA_HEADER_SIZE) %
					 (header.stride * SA_STRIDE_UNIT),
				 ==, 0);
	else
		g_assert_cmpuint(packet->length, ==, MAD_SIZE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void *fixture;

	fixture_set_up(&fixture);

	struct fixture *net = fixture;

	for (size_t i = 0; i < MIN(size / MAD_SIZE, MAX_MADS); i++) {
		const uint8_t *mad = data + i * MAD_SIZE;

		let_happen(net, mad[HAPPENING_OFFSET] % HAPPENING_COUNT,
			   mad[SUBJECT_OFFSET] % RIGHT_SWITCH + 1);
		fixture_deliver(net, mad[SENDER_OFFSET] ^ NEAR, mad, MAD_SIZE - mad[CUT_OFFSET]);
	}
	let_happen(net, TIME_PASSES, 10);
	g_assert_true(sa_is_idle(net->sa));
	EACH_ITEM(const struct mad_packet, packet, net->fake->sent)
		require_well_formed(packet);
	return fixture_tear_down(&fixture);
}
