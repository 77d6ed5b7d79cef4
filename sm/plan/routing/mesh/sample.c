#include "sm/plan/routing/mesh/sample.h"

#include "sm/plan/routing/tables.h"

#include <assert.h>
#include <string.h>

/* Tables of this size are worked out whole. */
#define MAX_ENTRIES 500000

static uint32_t count_parallel_cables(const struct graph *graph)
{
	g_autofree uint32_t *cables = g_new0(uint32_t, graph->size);
	uint32_t most = 1;

	EACH_VERTEX(at, graph) {
		EACH_CHANNEL(out, graph, at)
			cables[graph_far(graph, out)]++;
		EACH_CHANNEL(out, graph, at) {
			most = MAX(most, cables[graph_far(graph, out)]);
			cables[graph_far(graph, out)] = 0;
		}
	}
	return most;
}

/* One for each uplink too, where the mesh joins groups of leaves and spines. */
static uint32_t count_kept(const struct graph *graph, uint32_t at, uint32_t least)
{
	uint32_t uplinks = 0;

	EACH_CHANNEL(out, graph, at)
		uplinks += !graph->vertices[graph_far(graph, out)].hosts;
	assert(least > 0);
	return MAX(least, uplinks);
}

/* By LID: a hash of its switch and its LMC offset. LIDs may share routes if theirs are equal. */
static uint64_t *hash_homes(const struct graph *graph)
{
	uint64_t *hashes = g_new0(uint64_t, graph->lid_count + 1);

	EACH_DESTINATION(to, graph)
		hashes[to->lid] = mix64((uint64_t)(to->home + 1) << 32 | to->offset);
	return hashes;
}

/* The last hop is left out if it is right, since each host has its own. */
static void hash_routes(const struct graph *graph, uint64_t *hashes)
{
	EACH_VERTEX(at, graph) {
		const uint8_t *lft = graph->vertices[at].lft;
		const uint64_t factor = mix64(at + 1);

		for (uint32_t lid = 0, end = graph->lid_count; lid < end; lid++)
			hashes[lid] += factor * (lft[lid] + 1);
	}
	EACH_DESTINATION(to, graph)
		if (graph->vertices[to->home].lft[to->lid] == to->port)
			hashes[to->lid] -= mix64(to->home + 1) * (to->port + 1);
}

/* By hash, and among equals by precedence. */
static uint32_t *sort_destinations(const struct graph *graph, const uint64_t *hashes)
{
	g_autofree uint32_t *keys = g_new(uint32_t, graph->destination_count + 1);
	uint32_t *sorted = indices_new(graph->destination_count);

	EACH_DESTINATION(to, graph)
		keys[to - graph->destinations] = destination_precedence(to);
	sort_by_key(sorted, graph->destination_count, keys);
	EACH_DESTINATION(to, graph)
		keys[to - graph->destinations] = hashes[to->lid] >> 32;
	sort_by_key(sorted, graph->destination_count, keys);
	return sorted;
}

/*
 * By destination, the one that it follows, which may be itself. A switch keeps enough that the
 * traffic from one neighbour still spreads over all parallel cables and uplinks.
 */
static uint32_t *choose_followed(const struct graph *graph, const uint64_t *hashes, uint32_t least)
{
	const struct destination *all = graph->destinations;
	g_autofree uint32_t *sorted = sort_destinations(graph, hashes);
	uint32_t *followed = g_new(uint32_t, graph->destination_count + 1);

	least = MAX(least, MAX_ENTRIES / graph->size / graph->size);
	least = MAX(least, count_parallel_cables(graph));
	for (uint32_t i = 0, first = 0; i < graph->destination_count; i++) {
		const struct destination *to = &all[sorted[i]];
		uint32_t kept = count_kept(graph, to->home, least);

		if (hashes[to->lid] != hashes[all[sorted[first]].lid])
			first = i;
		followed[sorted[i]] = sorted[first + (i - first) % kept];
	}
	return followed;
}

/* `originals` is by LID of the sample. */
static void copy_routes(struct graph *sample, const struct graph *whole, const uint16_t *originals)
{
	tables_clear(sample);
	EACH_VERTEX(at, sample) {
		struct vertex *vertex = &sample->vertices[at];

		for (uint32_t lid = 1; lid <= sample->destination_count; lid++)
			vertex->lft[lid] = whole->vertices[at].lft[originals[lid]];
		if (vertex->held)
			vertex->held = g_memdup2(vertex->lft, sample->lid_count);
	}
}

static struct sample *sample_new(const struct graph *whole, const uint64_t *hashes, uint32_t least)
{
	const struct destination *all = whole->destinations;
	g_autofree uint32_t *followed = choose_followed(whole, hashes, least);
	g_autofree uint16_t *originals = g_new0(uint16_t, whole->destination_count + 1);
	struct destination *kept = g_new0(struct destination, whole->destination_count + 1);
	uint16_t *lids = g_new0(uint16_t, whole->lid_count + 1), count = 0;

	for (uint32_t i = 0; i < whole->destination_count; i++)
		if (followed[i] == i) {
			kept[count] = all[i];
			kept[count].lid = lids[all[i].lid] = count + 1;
			originals[++count] = all[i].lid;
		}
	for (uint32_t i = 0; i < whole->destination_count; i++)
		if (followed[i] != i) {
			lids[all[i].lid] = lids[all[followed[i]].lid];
			kept[lids[all[i].lid] - 1].weight += all[i].weight;
		}

	struct sample *sample = g_new(struct sample, 1);
	uint32_t lid_count = DIV_ROUND_UP(count + 1, LFT_BLOCK_SIZE) * LFT_BLOCK_SIZE;

	*sample = (struct sample){ graph_view_new(whole, lid_count), lids };
	sample->graph->destinations = kept;
	sample->graph->destination_count = count;
	copy_routes(sample->graph, whole, originals);
	return sample;
}

struct sample *sample_for_fresh_routes(const struct graph *whole, uint32_t least)
{
	g_autofree uint64_t *hashes = hash_homes(whole);

	return sample_new(whole, hashes, least);
}

struct sample *sample_of_routes(const struct graph *whole)
{
	g_autofree uint64_t *hashes = hash_homes(whole);

	hash_routes(whole, hashes);
	return sample_new(whole, hashes, 1);
}

void sample_free(struct sample *sample)
{
	EACH_UNWRITABLE(at, sample->graph)
		g_free(sample->graph->vertices[at].held);
	g_free(sample->graph->destinations);
	graph_view_free(sample->graph);
	g_free(sample->followed);
	g_free(sample);
}

/* LID 0 has no route, so the unused ones get none. */
void sample_extend(const struct sample *sample, const struct graph *routed, struct graph *whole)
{
	const uint16_t *followed = sample->followed;

	EACH_VERTEX(at, whole) {
		const uint8_t *from = routed->vertices[at].lft;
		uint8_t *lft = whole->vertices[at].lft;

		for (uint32_t lid = 0, end = whole->lid_count; lid < end; lid++)
			lft[lid] = from[followed[lid]];
	}
	tables_set_last_hops(whole);
	memcpy(whole->load, routed->load, whole->channel_count * sizeof(*whole->load));
}
