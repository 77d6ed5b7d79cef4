#include "ha/drill/census.h"

#include "ha/drill/comparison.h"
#include "sm/fabric/smp_window.h"
#include "sm/sm.h"

#include <errno.h>
#include <string.h>

/* An end port. It is sent one SMP at a time, which leaves room for the master's own. */
struct site {
	uint64_t guid;
	struct census *census;
	struct smp_route route;
	uint32_t generation;
	GArray *readings; /* struct reading */
	unsigned next;
};

struct census {
	struct scene *scene;
	struct smp_window *window;
	GTree *sites;
	bool is_verifying, has_more;
	uint64_t last_guid;
	unsigned sites_busy;
};

static void free_site(void *site)
{
	g_array_unref(((struct site *)site)->readings);
	g_free(site);
}

static void plan(struct site *site, enum smp_attribute attribute, uint32_t modifier)
{
	const struct reading reading = { .attribute = attribute, .modifier = modifier };

	g_array_append_val(site->readings, reading);
}

static void plan_tables(struct site *site, const struct node *node)
{
	for (unsigned block = 0; block < node_lft_blocks(node); block++)
		if (node_lft_block(node, block))
			plan(site, SMP_LFT, block);
	for (unsigned block = 0; block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++)
			if (node_mft_block(node, block, position))
				plan(site, SMP_MFT, mft_modifier(block, position));
}

static void plan_site(struct site *site, const struct endport *endport)
{
	unsigned guid_blocks = 0;

	plan(site, SMP_PORT_INFO, endport->port->number);
	EACH_ITEM(const struct pkey_record, record, endport->pkeys)
		plan(site, SMP_PKEY_TABLE, record->block);
	EACH_ITEM(const struct alias_record, record, endport->aliases)
		guid_blocks = MAX(guid_blocks, record->index / GUID_BLOCK_SIZE + 1U);
	for (unsigned block = 0; block < guid_blocks; block++)
		plan(site, SMP_GUID_INFO, block);
	if (node_is_switch(endport->port->node))
		plan_tables(site, endport->port->node);
}

/* The master's state says what there is to read, and how to get there. */
static struct site *add_next_site(struct census *census)
{
	struct sm *sm = twin_sm(census->scene->twin);
	const struct subnet *subnet = sm ? sm_subnet(sm) : NULL;
	const struct endport *endport;
	struct dr_path path;

	while (subnet && census->last_guid < UINT64_MAX &&
	       (endport =
			guid_tree_ceiling(subnet_state(subnet)->endports, census->last_guid + 1))) {
		census->last_guid = endport->record.guid;
		if (!endport->port || !endport->record.in_service ||
		    !dr_routes_to(subnet_routes(subnet), endport->port, &path))
			continue;

		struct site *site = g_new(struct site, 1);

		*site = (struct site){
			.guid = endport->record.guid,
			.census = census,
			.route = { path, m_key_to_try(subnet_config(subnet), subnet_state(subnet),
						      endport->port, 0) },
			.generation = endport->record.generation,
			.readings = g_array_new(FALSE, FALSE, sizeof(struct reading)),
		};
		plan_site(site, endport);
		g_tree_insert(census->sites, &site->guid, site);
		return site;
	}
	return NULL;
}

static struct site *revisit_next_site(struct census *census)
{
	GTreeNode *place = g_tree_upper_bound(census->sites, &census->last_guid);
	struct site *site = place ? g_tree_node_value(place) : NULL;

	if (site) {
		census->last_guid = site->guid;
		site->next = 0;
	}
	return site;
}

static void on_read(void *context, const struct smp_result *result);

/* Returns false if the site has been read to its end. */
static bool read_next(struct site *site)
{
	if (site->next >= site->readings->len)
		return false;

	const struct reading *reading = &g_array_index(site->readings, struct reading, site->next);

	smp_send(site->census->window, &(struct smp_request){ .target.port.node_guid = site->guid,
							      .attribute = reading->attribute,
							      .modifier = reading->modifier,
							      .done = on_read,
							      .context = site });
	return true;
}

static void visit_more(struct census *census)
{
	while (census->has_more && census->sites_busy < census->scene->config->max_wire_smps) {
		struct site *site =
			census->is_verifying ? revisit_next_site(census) : add_next_site(census);

		census->has_more = site;
		census->sites_busy += site && read_next(site);
	}
}

/* What cannot be read before the failover says nothing about the failover, and is left out. */
static void record(struct site *site, const struct smp_result *result)
{
	if (!result->error)
		memcpy(g_array_index(site->readings, struct reading, site->next++).data,
		       result->data, SMP_DATA_SIZE);
	else if (result->error == -EPROTO)
		g_array_remove_index(site->readings, site->next);
	else
		g_array_set_size(site->readings, site->next);
}

static void verify(struct site *site, const struct smp_result *result)
{
	struct scene *scene = site->census->scene;

	if (!result->error)
		compare_reading(scene, site->guid,
				&g_array_index(site->readings, struct reading, site->next),
				result->data);
	site->next = result->error ? site->readings->len : site->next + 1;
	if (site->next < site->readings->len)
		return;
	if (drill_report_check(&scene->report, SUBJECT_REACHABLE, !result->error))
		drill_report_describe(&scene->report, SUBJECT_REACHABLE, 0, "%s no longer answers",
				      scene_name(scene, site->guid).text);
	compare_generation(scene, site->guid, site->generation);
}

static void on_read(void *context, const struct smp_result *result)
{
	struct site *site = context;

	if (site->census->is_verifying)
		verify(site, result);
	else
		record(site, result);
	if (read_next(site))
		return;
	site->census->sites_busy--;
	visit_more(site->census);
}

static bool find_route(void *context, struct smp_target target, G_GNUC_UNUSED unsigned attempt,
		       struct smp_route *route)
{
	const struct census *census = context;
	const struct site *site = g_tree_lookup(census->sites, &target.port.node_guid);

	*route = site->route;
	return true;
}

struct census *census_new(struct scene *scene)
{
	const struct config *config = scene->config;
	struct census *census = g_new(struct census, 1);
	const struct smp_window_setup setup = {
		.runtime = scene->runtime,
		.limits = { config->max_wire_smps, 1, config->transaction_timeout,
			    config->transaction_retries },
		.context = census,
		.find_route = find_route,
	};

	*census = (struct census){ scene, smp_window_new(&setup), guid_tree_new(free_site),
				   .has_more = true };
	visit_more(census);
	return census;
}

void census_free(struct census *census)
{
	smp_window_free(census->window);
	g_tree_unref(census->sites);
	g_free(census);
}

void census_verify(struct census *census)
{
	census->is_verifying = census->has_more = true;
	census->last_guid = 0;
	visit_more(census);
}

bool census_is_idle(const struct census *census)
{
	return !census->sites_busy;
}

bool census_receive(struct census *census, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(census->window, smp, timed_out);
}
