#include "ha/fence.h"

enum {
	POLLS_PER_DEAD_TIME = 4
};

/* One of the two places on the switch. */
struct switch_poll {
	struct fence *fence;
	uint16_t attribute;
	/* It has named us in this term. The replica may predate our predecessor's last Set. */
	bool is_ours;
	uint64_t asked_us; /* zero unless a Get is under way */
	uint64_t ours_us;  /* when we asked for the last reading that showed no fence */
};

struct host_poll {
	uint64_t guid;
	struct fence *fence;
	uint64_t asked_us, ours_us; /* as above */
};

struct fence {
	const struct ha *ha;
	struct sm *sm;
	uint64_t since_us;
	const char *found; /* other than on our own port */

	/* A reading of our own port can show a fence only if it is later than our own Set. */
	uint16_t claimed_lid;
	uint64_t claimed_us;

	struct switch_poll polls[2]; /* PortInfo, then LFT */
	uint64_t next_poll_us;

	uint64_t unconfirmed_us; /* the end of a promise since which the switch has been silent */
	GHashTable *hosts;	 /* struct host_poll */
};

struct fence *fence_new(const struct ha *ha, struct sm *sm)
{
	struct fence *fence = g_new(struct fence, 1);

	*fence = (struct fence){ ha, sm, ha_now_us(ha),
				 .polls = { { fence, .attribute = SMP_PORT_INFO },
					    { fence, .attribute = SMP_LFT } },
				 .hosts = guid_table_new(g_free) };
	return fence;
}

void fence_free(struct fence *fence)
{
	g_hash_table_unref(fence->hosts);
	g_free(fence);
}

static uint16_t sm_lid_of(const struct fence *fence)
{
	return ha_state(fence->ha)->subnet.sm_lid;
}

static bool may_have_successor(const struct fence *fence)
{
	return ha_twin_is_unheard(fence->ha);
}

/* If the twin says that it is master, the dual-master rule and not a fence settles who stays. */
static bool may_have_rival(const struct fence *fence)
{
	return may_have_successor(fence) || peer_is_master(fence->ha->peer);
}

/* The switch's port that faces ours, if this attribute has named us. Only then can it show more. */
static const struct port *facing_port(const struct fence *fence, uint16_t attribute)
{
	const struct port *own = subnet_own_port(sm_subnet(fence->sm));
	const struct node *node = own ? far_switch(own) : NULL;
	uint16_t sm_lid = sm_lid_of(fence);

	if (!node || !sm_lid)
		return NULL;
	if (attribute == SMP_LFT)
		return node_route(node, sm_lid) == own->far->number ? own->far : NULL;
	return node->ports->info.sm_lid == sm_lid ? own->far : NULL;
}

static bool names_another(const struct fence *fence, const struct port_info *info)
{
	return lid_is_unicast(info->sm_lid) && info->sm_lid != sm_lid_of(fence);
}

bool route_shows_fence(const struct port *facing, unsigned egress)
{
	return egress && egress != LFT_NO_ROUTE && egress != facing->number;
}

static void note_fence(struct fence *fence, const char *how)
{
	fence->found = how;
	ha_step_within(fence->ha, 0);
}

/* Returns whether the reading is of the switch next to us, and names us. */
static bool check_switch(struct fence *fence, const struct observation *observation)
{
	bool is_lft = observation->type == OBSERVED_LFT_BLOCK;
	struct switch_poll *poll = &fence->polls[is_lft];
	const struct port *own = subnet_own_port(sm_subnet(fence->sm));
	uint16_t sm_lid = sm_lid_of(fence);

	if (!own || !far_switch(own) || observation->port != far_switch(own)->ports ||
	    (is_lft && observation->block != sm_lid / LFT_BLOCK_SIZE))
		return false;

	bool is_fence =
		is_lft ? route_shows_fence(own->far, observation->routes[sm_lid % LFT_BLOCK_SIZE])
		       : names_another(fence, observation->info);

	if (is_fence && poll->is_ours && facing_port(fence, poll->attribute) &&
	    may_have_successor(fence))
		note_fence(fence, "another master has taken over the switch next to us");
	poll->is_ours |= !is_fence;
	return !is_fence;
}

void fence_note_switch_written(struct fence *fence)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fence->polls); i++)
		fence->polls[i].is_ours = true;
}

void fence_observe(struct fence *fence, const struct observation *observation)
{
	if ((observation->type == OBSERVED_PORT_INFO && !observation->port->number) ||
	    observation->type == OBSERVED_LFT_BLOCK)
		check_switch(fence, observation);
}

static void on_switch_read(void *context, const struct smp_result *result)
{
	struct switch_poll *poll = context;
	struct port_info info;
	struct observation reading = {
		poll->attribute == SMP_LFT ? OBSERVED_LFT_BLOCK : OBSERVED_PORT_INFO,
		state_port_by_id(ha_state(poll->fence->ha), result->target.port), &info,
		.block = result->modifier, .routes = result->data
	};

	if (!result->error) {
		wire_decode(&port_info_layout, result->data, &info);
		if (check_switch(poll->fence, &reading))
			poll->ours_us = poll->asked_us;
	}
	poll->asked_us = 0;
}

static void poll_switch(struct fence *fence, struct switch_poll *poll)
{
	const struct port *facing = facing_port(fence, poll->attribute);

	if (!facing || poll->asked_us)
		return;
	poll->asked_us = ha_now_us(fence->ha);
	subnet_send(sm_subnet(fence->sm),
		    &(struct smp_request){ .target.port.node_guid = facing->node->record.guid,
					   .attribute = poll->attribute,
					   .modifier = poll->attribute == SMP_LFT
							       ? sm_lid_of(fence) / LFT_BLOCK_SIZE
							       : 0,
					   .done = on_switch_read,
					   .context = poll });
}

static bool switch_is_ours_since(const struct fence *fence, uint64_t since_us)
{
	for (size_t i = 0; i < G_N_ELEMENTS(fence->polls); i++)
		if (fence->polls[i].ours_us < since_us &&
		    facing_port(fence, fence->polls[i].attribute))
			return false;
	return true;
}

static bool needs_readings(const struct fence *fence, uint64_t promised_until_us)
{
	return may_have_rival(fence) && ha_twin_guid(fence->ha) &&
	       promised_until_us > fence->since_us;
}

void fence_step(struct fence *fence, uint64_t promised_until_us)
{
	uint16_t claimed_lid = port_writer_claimed_lid(sm_port_writer(fence->sm));
	uint64_t now_us = ha_now_us(fence->ha);

	if (fence->claimed_lid != claimed_lid) {
		fence->claimed_lid = claimed_lid;
		fence->claimed_us = now_us;
	}
	if (may_have_rival(fence) && now_us >= fence->next_poll_us) {
		fence->next_poll_us = now_us + ha_dead_us(fence->ha) / POLLS_PER_DEAD_TIME;
		for (size_t i = 0; i < G_N_ELEMENTS(fence->polls); i++)
			poll_switch(fence, &fence->polls[i]);
	}
	if (!needs_readings(fence, promised_until_us) ||
	    switch_is_ours_since(fence, promised_until_us)) {
		fence->unconfirmed_us = 0;
	} else if (!fence->unconfirmed_us && now_us >= promised_until_us + ha_dead_us(fence->ha)) {
		/* Each host's MasterSMLID now stands in for the switch, and none has been read. */
		sm_discard_unanswered(fence->sm);
		fence->unconfirmed_us = promised_until_us;
	}
}

bool fence_would_show(const struct fence *fence)
{
	return fence->claimed_lid;
}

const char *fence_found(const struct fence *fence)
{
	const struct local_port *port = fence->ha->port;
	uint16_t lid = fence->claimed_lid;

	if (lid && lid == sm_lid_of(fence) && port->read_us > fence->claimed_us &&
	    port_info_shows_fence(&port->info, lid))
		return "another master has written its own LID to our port";
	return fence->found;
}

bool fence_allows_commit_alone(const struct fence *fence, uint64_t promised_until_us)
{
	return !needs_readings(fence, promised_until_us) ||
	       (fence->ha->port->read_us >= promised_until_us &&
		(fence->unconfirmed_us == promised_until_us ||
		 switch_is_ours_since(fence, promised_until_us)));
}

static void on_host_read(void *context, const struct smp_result *result)
{
	struct host_poll *poll = context;
	struct port_info info;

	if (!result->error) {
		wire_decode(&port_info_layout, result->data, &info);
		if (!names_another(poll->fence, &info))
			poll->ours_us = poll->asked_us;
		else if (may_have_successor(poll->fence))
			note_fence(poll->fence, "another master has taken over a host");
	}
	poll->asked_us = 0;
}

/*
 * A successor has a host reregister unless it moved it before our promise ended. So a host that
 * names us since then loses nothing that we grant.
 */
bool fence_admits_write(struct fence *fence, uint16_t lid)
{
	const struct endport *host =
		fence->unconfirmed_us ? state_endport_by_lid(ha_state(fence->ha), lid) : NULL;

	if (!host)
		return true;

	struct host_poll *poll = g_hash_table_lookup(fence->hosts, &host->record.guid);

	if (!poll) {
		poll = g_new(struct host_poll, 1);
		*poll = (struct host_poll){ host->record.guid, .fence = fence };
		g_hash_table_insert(fence->hosts, &poll->guid, poll);
	}
	if (poll->ours_us >= fence->unconfirmed_us)
		return true;
	if (!poll->asked_us) {
		poll->asked_us = ha_now_us(fence->ha);
		subnet_send(sm_subnet(fence->sm),
			    &(struct smp_request){ .target.port = port_id_of(host->port),
						   .attribute = SMP_PORT_INFO,
						   .modifier = host->port->number,
						   .done = on_host_read,
						   .context = poll });
	}
	return false;
}
