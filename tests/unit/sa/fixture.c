#include "tests/unit/sa/fixture.h"

#include "sm/model/reregistration.h"
#include "tests/unit/seeds.h"

#include <string.h>

static bool may_send(void *context, G_GNUC_UNUSED enum send_kind kind)
{
	return !((struct fixture *)context)->fenced;
}

static bool is_committed(void *context, G_GNUC_UNUSED uint64_t serial)
{
	return !((struct fixture *)context)->standby_lags;
}

static enum id_parity id_parity(void *context)
{
	return ((struct fixture *)context)->parity;
}

void fixture_set_pkeys(struct fixture *net, unsigned lid, uint16_t first, uint16_t second)
{
	state_put_pkey(net->state,
		       &(struct pkey_record){ PORT_GUID(lid), .slots = { { first, second } } });
}

const struct endport *fixture_endport(const struct fixture *net, unsigned lid)
{
	return state_endport(net->state, PORT_GUID(lid));
}

struct port_record fixture_port(const struct fixture *net, unsigned lid, unsigned number)
{
	const struct port *port = state_port(net->state, NODE_GUID(lid), number);

	return (struct port_record){ NODE_GUID(lid), number, port->guid, port->info, port->agent };
}

static void add_node(struct fixture *net, unsigned lid)
{
	bool is_switch = lid > HOSTS;
	struct node_record node = { NODE_GUID(lid),
				    { 1, 1, is_switch ? NODE_SWITCH : NODE_CA,
				      is_switch ? TRUNK_PORT : 1, .node_guid = NODE_GUID(lid),
				      .partition_cap = 64 },
				    .switch_info = { .mft_cap = is_switch ? 8 : 0,
						     .lft_top = RIGHT_SWITCH,
						     .enforcement_cap = is_switch ? 32 : 0 } };
	struct port_info info = { .m_key = 0x1234,
				  .lid = lid,
				  .state = PORT_ACTIVE,
				  .capabilities = CAP_EXTENDED_SPEEDS | CAP_SL_MAPPING,
				  .width_active = 2,
				  .speed_active = 4,
				  .mtu_cap = MTU_4096,
				  .neighbor_mtu = MTU_4096,
				  .guid_cap = 16,
				  .vl_cap = 4,
				  .operational_vls = 4,
				  .vl_arb_low_cap = 8,
				  .vl_arb_high_cap = 8 };

	g_snprintf((char *)node.description, sizeof node.description, "node-%u", lid);
	state_put_node(net->state, &node);
	for (unsigned number = !is_switch; number <= node.info.port_count; number++)
		state_put_port(net->state,
			       &(struct port_record){ node.guid, number,
						      number == !is_switch ? PORT_GUID(lid) : 0,
						      info, AGENT_ANSWERING });
	state_put_endport(net->state,
			  &(struct endport_record){ PORT_GUID(lid), lid, .in_service = true });
	fixture_set_pkeys(net, lid, 0xffff, 0);
}

static unsigned switch_of(unsigned lid)
{
	if (lid > HOSTS)
		return lid;
	return lid <= HOSTS / 2 ? LEFT_SWITCH : RIGHT_SWITCH;
}

static unsigned port_towards(unsigned lid)
{
	return lid > HOSTS ? 0 : (lid - 1) % (HOSTS / 2) + 1;
}

static void route(struct fixture *net, unsigned lid, unsigned owner)
{
	for (unsigned at = LEFT_SWITCH; at <= RIGHT_SWITCH; at++) {
		const uint8_t *held = node_lft_block(state_node(net->state, NODE_GUID(at)), 0);
		struct lft_record record = { .node_guid = NODE_GUID(at) };

		memset(record.ports, LFT_NO_ROUTE, sizeof record.ports);
		if (held)
			memcpy(record.ports, held, sizeof record.ports);
		record.ports[lid] = switch_of(owner) == at ? port_towards(owner) : TRUNK_PORT;
		state_put_lft(net->state, &record);
	}
}

void fixture_move_host(struct fixture *net, unsigned host, uint16_t lid, uint8_t lmc)
{
	state_put_endport(net->state, &(struct endport_record){ PORT_GUID(host), lid, .lmc = lmc });
	for (unsigned i = 0; i < 1U << lmc; i++)
		route(net, lid + i, host);
}

static void reregister(void *context, const struct endport *endport)
{
	reregistration_require(((struct fixture *)context)->state, endport);
}

void fixture_restart_sa(struct fixture *net)
{
	g_clear_pointer(&net->sa, sa_free);
	net->sa = sa_new(&(struct sa_setup){ net->fake->runtime,
					     net->config,
					     net->state,
					     &net->barrier,
					     net->managers,
					     { net, reregister } });
}

int fixture_set_up(void **fixture)
{
	struct fixture *net = g_new(struct fixture, 1);
	struct sm_info self = { PORT_GUID(1), .sm_key = 7, .state = SM_MASTER };

	*net = (struct fixture){ fake_platform_new(),
				 config_new(),
				 state_new(),
				 { .ha = { net, may_send, is_committed, .id_parity = id_parity } },
				 g_array_new(FALSE, FALSE, sizeof self),
				 .from.qpn = SA_QPN };
	g_array_append_val(net->managers, self);
	state_put_subnet(net->state,
			 &(struct subnet_record){ .master_guid = self.guid, .sm_lid = 1 });
	for (unsigned lid = 1; lid <= RIGHT_SWITCH; lid++)
		add_node(net, lid);
	for (unsigned lid = 1; lid <= RIGHT_SWITCH; lid++)
		route(net, lid, lid);
	for (unsigned lid = 1; lid <= HOSTS; lid++)
		state_put_link(net->state,
			       &(struct link_record){ NODE_GUID(lid), 1, NODE_GUID(switch_of(lid)),
						      port_towards(lid) });
	state_put_link(net->state, &(struct link_record){ NODE_GUID(LEFT_SWITCH), TRUNK_PORT,
							  NODE_GUID(RIGHT_SWITCH), TRUNK_PORT });
	fixture_restart_sa(net);
	*fixture = net;
	return 0;
}

int fixture_tear_down(void **fixture)
{
	struct fixture *net = *fixture;

	sa_free(net->sa);
	assert_true(g_queue_is_empty(&net->barrier.waits));
	g_array_unref(net->managers);
	state_free(net->state);
	config_free(net->config);
	fake_platform_free(net->fake);
	g_free(net);
	return 0;
}

static void reload_unless(struct fixture *net, const char *complaint)
{
	if (complaint)
		fail_msg("%s", complaint);
	sa_config_changed(net->sa);
}

void fixture_configure(struct fixture *net, const char *option, const char *value)
{
	reload_unless(net, config_set(net->config, option, value));
}

void fixture_configure_file(struct fixture *net, const char *option, const char *text)
{
	reload_unless(net, config_set_file(net->config, option, text));
}

void fixture_encode(struct fixture *net, uint8_t bytes[MAD_SIZE], enum mad_method method,
		    const struct record_type *type, uint64_t components, const void *record)
{
	struct sa_header header = { { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION, method,
				      .tid = ++net->tid, .attribute = type->attribute,
				      .modifier = net->modifier },
				    .key = net->key,
				    .components = components };

	memset(bytes, 0, MAD_SIZE);
	wire_encode(&sa_header_layout, &header, bytes);
	if (record)
		wire_encode(type->layout, record, bytes + SA_HEADER_SIZE);
}

void fixture_deliver(struct fixture *net, unsigned lid, const uint8_t *bytes, size_t length)
{
	/* A copy of the exact size, so that a sanitizer sees any read past the end. */
	g_autofree uint8_t *copy = g_memdup2(bytes, length);

	net->from.lid = lid;
	sa_receive(net->sa, &(struct mad_packet){ net->from, copy, .length = length });
}

void fixture_send(struct fixture *net, unsigned lid, enum mad_method method,
		  const struct record_type *type, uint64_t components, const void *record)
{
	uint8_t bytes[MAD_SIZE];

	fixture_encode(net, bytes, method, type, components, record);
	if ((uint32_t)net->tid < 32) /* later ones are repeats, in loops */
		seed_save("sa", bytes, sizeof bytes);
	fixture_deliver(net, lid, bytes, sizeof bytes);
}

union record fixture_record(const struct fixture *net, const struct record_type *type,
			    unsigned index)
{
	union record record;

	assert_in_range(index, 0, net->count - 1);
	wire_decode(type->layout,
		    net->packet->bytes + SA_HEADER_SIZE +
			    index * net->header.stride * SA_STRIDE_UNIT,
		    &record);
	return record;
}

unsigned fixture_await(struct fixture *net, const struct record_type *type)
{
	fake_platform_run(net->fake, 0);
	net->packet = NULL;
	net->count = 0;
	EACH_ITEM(const struct mad_packet, packet, net->fake->sent)
		if (packet->bytes[3] & METHOD_RESPONSE)
			net->packet = packet;
	if (!net->packet)
		return SILENCE;
	wire_decode(&sa_header_layout, net->packet->bytes, &net->header);
	assert_int_equal(net->header.key, 0);
	assert_int_equal(net->packet->timeout_ms, 0);
	if (net->header.rmpp_flags & RMPP_ACTIVE) {
		size_t stride = net->header.stride * SA_STRIDE_UNIT;

		net->count = (net->packet->length - SA_HEADER_SIZE) / stride;
		assert_int_equal(net->packet->length, SA_HEADER_SIZE + net->count * stride);
		assert_true(net->packet->retries);
	} else {
		assert_int_equal(net->packet->length, MAD_SIZE);
		net->count = !net->header.mad.status;
	}
	if (net->count)
		net->first = fixture_record(net, type, 0);
	return net->header.mad.status;
}

unsigned fixture_ask(struct fixture *net, unsigned lid, enum mad_method method,
		     const struct record_type *type, uint64_t components, const void *record)
{
	g_ptr_array_set_size(net->fake->sent, 0);
	fixture_send(net, lid, method, type, components, record);
	return fixture_await(net, type);
}
