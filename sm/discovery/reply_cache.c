/*
 * The replies that the search for a master got from ports in Init, so that a cold fabric is not
 * read twice. The search may not clear PortStateChange, so a cable can have moved unseen since: the
 * master still follows each from one end at least.
 */
#include "sm/discovery/discovery_private.h"
#include "sm/fabric/fresh_readings.h"

#include <string.h>

enum {
	ANSWERS_PER_STEP = 256
};

struct cached_reply {
	uint64_t until_us; /* zero if there is none */
	uint32_t modifier;
	uint8_t data[SMP_DATA_SIZE];
};

/* A node's replies are asked for together, so they lie together. It goes with the last of them. */
struct node_replies {
	uint64_t guid;
	unsigned count, port_count;
	struct {
		struct cached_reply port_info, node_info; /* the second, of the switch beyond */
	} ports[];					  /* from port 1 */
};

struct reply_cache {
	GHashTable *by_node;
	struct discovery *discovery; /* the search's, and then the master's */
	GArray *requests;	     /* struct smp_request: those that wait for their answer */
	struct timer answer, expire;
};

static struct cached_reply *slot_for(struct node_replies *replies, struct smp_target target)
{
	unsigned index = target.port.number - 1U;

	if (!replies || index >= replies->port_count)
		return NULL;
	return target.beyond ? &replies->ports[index].node_info : &replies->ports[index].port_info;
}

static struct node_replies *replies_of(const struct reply_cache *cache, struct smp_target target)
{
	return g_hash_table_lookup(cache->by_node, &target.port.node_guid);
}

static bool is_cached_kind(struct smp_target target, uint16_t attribute)
{
	return target.beyond || attribute == SMP_PORT_INFO;
}

static struct node_replies *add_node(struct reply_cache *cache, const struct node *node)
{
	unsigned port_count = node->record.info.port_count;
	struct node_replies *replies =
		g_malloc0(sizeof *replies + port_count * sizeof *replies->ports);

	replies->guid = node->record.guid;
	replies->port_count = port_count;
	g_hash_table_insert(cache->by_node, &replies->guid, replies);
	return replies;
}

void reply_cache_add(struct reply_cache *cache, const struct smp_result *reply)
{
	const struct subnet *subnet = cache->discovery->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), reply->target.port);

	if (!is_cached_kind(reply->target, reply->attribute) || reply->was_late || !port ||
	    !port->number || port->info.state != PORT_INIT ||
	    (reply->target.beyond && !far_switch(port)))
		return;

	struct node_replies *replies = replies_of(cache, reply->target);

	if (!replies)
		replies = add_node(cache, port->node);

	struct cached_reply *kept = slot_for(replies, reply->target);

	if (!kept)
		return;
	replies->count += !kept->until_us;
	kept->until_us = runtime_now_us(subnet_runtime(subnet)) + READING_IS_FRESH_US;
	kept->modifier = reply->modifier;
	memcpy(kept->data, reply->data, sizeof kept->data);
}

/* Its `until_us` is zero if there was none. */
static struct cached_reply take_reply(struct reply_cache *cache, struct smp_target target)
{
	struct node_replies *replies = replies_of(cache, target);
	struct cached_reply *kept = slot_for(replies, target), taken = { 0 };

	if (!kept || !kept->until_us)
		return taken;
	taken = *kept;
	kept->until_us = 0;
	if (!--replies->count)
		g_hash_table_remove(cache->by_node, &target.port.node_guid);
	return taken;
}

/* Port 0 has just been read from the fabric, and shows whether a master has come meanwhile. */
static bool is_unmanaged(const struct port *port)
{
	const struct node *node = node_is_switch(port->node) ? port->node : far_switch(port);

	return node && node->ports->info.state && !node->ports->info.sm_lid;
}

/* Returns whether the fabric has confirmed this link from its far end, or now will be asked to. */
static bool confirm_from_far_end(struct reply_cache *cache, const struct port *near,
				 const uint8_t *node_info)
{
	const struct subnet *subnet = cache->discovery->subnet;
	struct node_info info;

	wire_decode(&node_info_layout, node_info, &info);

	const struct port *far = state_port(subnet_state(subnet), info.node_guid, info.local_port);

	if (!far)
		return false;
	take_reply(cache, (struct smp_target){ port_id_of(far), .beyond = true });
	/* A link that is new to a switch in reach is always followed from both ends. */
	if (!near->far)
		return dr_routes_reach(subnet_routes(subnet), far);
	return near->far == far &&
	       link_is_verified(discovery_scan_of(cache->discovery, info.node_guid), far);
}

/* Gives the route that the request would have taken, unless it must be sent. */
static bool may_answer(struct reply_cache *cache, const struct smp_request *request,
		       const struct cached_reply *reply, struct dr_path *path)
{
	const struct subnet *subnet = cache->discovery->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), request->target.port);

	if (!port || !is_unmanaged(port) || reply->modifier != request->modifier ||
	    runtime_now_us(subnet_runtime(subnet)) >= reply->until_us)
		return false;
	if (request->target.beyond)
		return confirm_from_far_end(cache, port, reply->data) &&
		       dr_routes_beyond(subnet_routes(subnet), port, path);
	return dr_routes_to(subnet_routes(subnet), port, path);
}

static void answer(struct reply_cache *cache, const struct smp_request *request)
{
	struct cached_reply reply = take_reply(cache, request->target);
	struct smp_route route = { 0 };

	if (may_answer(cache, request, &reply, &route.path))
		request->done(request->context,
			      &(struct smp_result){ request->target, request->attribute,
						    request->modifier, .data = reply.data,
						    .route = &route });
	else
		subnet_send(cache->discovery->subnet, request);
}

static void answer_some(void *context)
{
	struct reply_cache *cache = context;
	unsigned done = 0;

	while (done < MIN(cache->requests->len, ANSWERS_PER_STEP)) {
		/* A copy, since its answer may add to the array. */
		struct smp_request request =
			g_array_index(cache->requests, struct smp_request, done++);

		answer(cache, &request);
	}
	g_array_remove_range(cache->requests, 0, done);
	if (cache->requests->len)
		timer_start(&cache->answer, 0);
}

void reply_cache_send(struct reply_cache *cache, const struct smp_request *request)
{
	const struct cached_reply *kept =
		slot_for(replies_of(cache, request->target), request->target);

	if (!is_cached_kind(request->target, request->attribute) || !kept || !kept->until_us) {
		subnet_send(cache->discovery->subnet, request);
		return;
	}
	g_array_append_vals(cache->requests, request, 1);
	timer_start_within(&cache->answer, 0);
}

static void expire(void *context)
{
	g_hash_table_remove_all(((struct reply_cache *)context)->by_node);
}

void discovery_keep_replies(struct discovery *discovery)
{
	discovery->kept_replies = g_new(struct reply_cache, 1);
	*discovery->kept_replies =
		(struct reply_cache){ guid_table_new(g_free), discovery,
				      .requests = g_array_new(FALSE, FALSE,
							      sizeof(struct smp_request)) };
}

struct reply_cache *discovery_take_replies(struct discovery *discovery)
{
	return g_steal_pointer(&discovery->kept_replies);
}

void discovery_use_replies(struct discovery *discovery, struct reply_cache *cache)
{
	discovery->inherited_replies = cache;
	cache->discovery = discovery;
	timer_init(&cache->answer, subnet_runtime(discovery->subnet), answer_some, cache);
	timer_init(&cache->expire, subnet_runtime(discovery->subnet), expire, cache);
	timer_start(&cache->expire, READING_IS_FRESH_US);
}

void reply_cache_free(struct reply_cache *cache)
{
	timer_stop(&cache->answer);
	timer_stop(&cache->expire);
	g_array_unref(cache->requests);
	g_hash_table_unref(cache->by_node);
	g_free(cache);
}
