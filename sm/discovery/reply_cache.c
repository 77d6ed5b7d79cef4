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
	struct port_id id;
	uint64_t read_us;
	uint32_t modifier;
	uint8_t data[SMP_DATA_SIZE];
};

struct reply_cache {
	GHashTable *port_infos, *node_infos; /* by port; the second, of the switch beyond it */
	struct discovery *discovery;	     /* the search's, and then the master's */
	GQueue requests;		     /* that wait for their answer */
	struct timer answer, expire;
};

static GHashTable *table_for(const struct reply_cache *cache, struct smp_target target,
			     uint16_t attribute)
{
	if (target.beyond)
		return cache->node_infos;
	return attribute == SMP_PORT_INFO ? cache->port_infos : NULL;
}

void reply_cache_add(struct reply_cache *cache, const struct smp_result *reply)
{
	const struct subnet *subnet = cache->discovery->subnet;
	GHashTable *table = table_for(cache, reply->target, reply->attribute);
	const struct port *port = state_port_by_id(subnet_state(subnet), reply->target.port);

	if (!table || reply->was_late || !port || !port->number || port->info.state != PORT_INIT ||
	    (reply->target.beyond && !far_switch(port)))
		return;

	struct cached_reply *kept = g_new(struct cached_reply, 1);

	*kept = (struct cached_reply){ reply->target.port, runtime_now_us(subnet_runtime(subnet)),
				       .modifier = reply->modifier };
	memcpy(kept->data, reply->data, sizeof kept->data);
	g_hash_table_replace(table, &kept->id, kept);
}

/* Port 0 has just been read from the fabric, and shows whether a master has come meanwhile. */
static bool is_unmanaged(const struct port *port)
{
	const struct node *node = node_is_switch(port->node) ? port->node : far_switch(port);

	return node && node->ports->info.state && !node->ports->info.sm_lid;
}

/* Whether the fabric has confirmed this link from its far end, or will be asked to. */
static bool is_followed_back(struct reply_cache *cache, const struct port *near,
			     const uint8_t *node_info)
{
	const struct subnet *subnet = cache->discovery->subnet;
	struct node_info info;

	wire_decode(&node_info_layout, node_info, &info);

	const struct port *far = state_port(subnet_state(subnet), info.node_guid, info.local_port);

	if (!far)
		return false;

	struct port_id far_id = port_id_of(far);

	g_hash_table_remove(cache->node_infos, &far_id);
	/* A link that is new to a switch in reach is always followed from both ends. */
	return near->far ? near->far == far && link_is_verified(cache->discovery, far)
			 : dr_routes_reach(subnet_routes(subnet), far);
}

/* Gives the route that the request would have taken, unless it must be sent. */
static bool may_answer(struct reply_cache *cache, const struct smp_request *request,
		       const struct cached_reply *reply, struct dr_path *path)
{
	const struct subnet *subnet = cache->discovery->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), request->target.port);

	if (!port || !is_unmanaged(port) || reply->modifier != request->modifier ||
	    runtime_now_us(subnet_runtime(subnet)) >= reply->read_us + READING_IS_FRESH_US)
		return false;
	if (request->target.beyond)
		return is_followed_back(cache, port, reply->data) &&
		       dr_routes_beyond(subnet_routes(subnet), port, path);
	return dr_routes_to(subnet_routes(subnet), port, path);
}

static void answer(struct reply_cache *cache, const struct smp_request *request)
{
	GHashTable *table = table_for(cache, request->target, request->attribute);
	g_autofree struct cached_reply *reply = NULL;
	struct smp_route route = { 0 };

	if (g_hash_table_steal_extended(table, &request->target.port, NULL, (void **)&reply) &&
	    may_answer(cache, request, reply, &route.path))
		request->done(request->context,
			      &(struct smp_result){ request->target, request->attribute,
						    request->modifier, .data = reply->data,
						    .route = &route });
	else
		subnet_send(cache->discovery->subnet, request);
}

static void answer_some(void *context)
{
	struct reply_cache *cache = context;

	for (unsigned i = 0; i < ANSWERS_PER_STEP && cache->requests.length; i++) {
		g_autofree struct smp_request *request = g_queue_pop_head(&cache->requests);

		answer(cache, request);
	}
	if (cache->requests.length)
		timer_start(&cache->answer, 0);
}

void reply_cache_send(struct reply_cache *cache, const struct smp_request *request)
{
	GHashTable *table = table_for(cache, request->target, request->attribute);

	if (!table || !g_hash_table_contains(table, &request->target.port)) {
		subnet_send(cache->discovery->subnet, request);
		return;
	}
	g_queue_push_tail(&cache->requests, g_memdup2(request, sizeof *request));
	if (!timer_is_running(&cache->answer))
		timer_start(&cache->answer, 0);
}

static void expire(void *context)
{
	struct reply_cache *cache = context;

	g_hash_table_remove_all(cache->port_infos);
	g_hash_table_remove_all(cache->node_infos);
}

void discovery_keep_replies(struct discovery *discovery)
{
	discovery->cache = g_new(struct reply_cache, 1);
	*discovery->cache = (struct reply_cache){ port_table_new(g_free), port_table_new(g_free),
						  .discovery = discovery };
}

struct reply_cache *discovery_take_replies(struct discovery *discovery)
{
	return g_steal_pointer(&discovery->cache);
}

void discovery_use_replies(struct discovery *discovery, struct reply_cache *cache)
{
	discovery->cache = cache;
	cache->discovery = discovery;
	timer_init(&cache->answer, subnet_runtime(discovery->subnet), answer_some, cache);
	timer_init(&cache->expire, subnet_runtime(discovery->subnet), expire, cache);
	timer_start(&cache->expire, READING_IS_FRESH_US);
}

void reply_cache_free(struct reply_cache *cache)
{
	timer_stop(&cache->answer);
	timer_stop(&cache->expire);
	g_queue_clear_full(&cache->requests, g_free);
	g_hash_table_unref(cache->port_infos);
	g_hash_table_unref(cache->node_infos);
	g_free(cache);
}
