#include "sm/model/config_chunks.h"

#include "sm/model/kinds.h"

/* Each chunk is an owner of its own, so that a listing can pause anywhere in a long text. */
struct chunk {
	uint64_t owner;
	struct config_record record;
};

static uint64_t owner_of(uint32_t version, uint32_t index)
{
	return (uint64_t)version << 32 | index;
}

static uint32_t chunks_in(uint32_t size)
{
	return DIV_ROUND_UP(size, CONFIG_CHUNK_SIZE);
}

int config_apply(struct state *state, const struct change *change)
{
	const struct config_record *record = &change->config;
	struct chunk chunk = { owner_of(record->version, record->index), *record };
	struct chunk *held = g_tree_lookup(state->config_chunks, &chunk.owner);

	if (change->removed)
		return g_tree_remove(state->config_chunks, &chunk.owner);
	if (!record->version || record->size > CONFIG_VERSION_MAX_SIZE ||
	    record->index >= chunks_in(record->size))
		return -EINVAL;
	if (held)
		return update(&held->record, record, sizeof *record);
	held = g_memdup2(&chunk, sizeof chunk);
	g_tree_insert(state->config_chunks, &held->owner, held);
	return 1;
}

bool config_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct chunk *chunk = guid_tree_ceiling(state->config_chunks, *owner);

	if (!chunk)
		return false;
	*owner = chunk->owner;
	EMIT(sink, CONFIG, .config = chunk->record);
	return true;
}

const struct config_record *state_last_config_chunk(const struct state *state, uint32_t up_to)
{
	uint64_t last = owner_of(up_to, UINT32_MAX);
	GTreeNode *next = g_tree_upper_bound(state->config_chunks, &last);
	GTreeNode *at = next ? g_tree_node_previous(next) : g_tree_node_last(state->config_chunks);

	return at ? &((const struct chunk *)g_tree_node_value(at))->record : NULL;
}

const struct config_record *state_config_version(const struct state *state, uint32_t up_to)
{
	const struct config_record *last = state_last_config_chunk(state, up_to);

	while (last && last->index + 1 != chunks_in(last->size))
		last = state_last_config_chunk(state, last->version - 1);
	return last;
}

GBytes *state_config_bytes(const struct state *state, const struct config_record *last)
{
	uint64_t first = owner_of(last->version, 0);
	GTreeNode *at = g_tree_lower_bound(state->config_chunks, &first);
	uint8_t *bytes = g_malloc0_n(last->index + 1, CONFIG_CHUNK_SIZE);

	for (; at; at = g_tree_node_next(at)) {
		const struct chunk *chunk = g_tree_node_value(at);

		if (chunk->owner > first + last->index)
			break;
		memcpy(bytes + (size_t)chunk->record.index * CONFIG_CHUNK_SIZE, chunk->record.bytes,
		       CONFIG_CHUNK_SIZE);
	}
	return g_bytes_new_take(bytes, last->size);
}

struct config_record config_chunks_begin(const struct state *state, GBytes *bytes, uint64_t digest,
					 uint64_t rolled_back)
{
	const struct config_record *last = state_last_config_chunk(state, UINT32_MAX);

	return (struct config_record){ last ? last->version + 1 : 1, 0, g_bytes_get_size(bytes),
				       digest, .rolled_back = rolled_back };
}

bool config_chunks_put(struct state *state, struct config_record *chunk, GBytes *bytes,
		       unsigned most)
{
	const uint8_t *data = g_bytes_get_data(bytes, NULL);
	size_t at;

	for (; (at = (size_t)chunk->index * CONFIG_CHUNK_SIZE) < chunk->size && most;
	     most--, chunk->index++) {
		memset(chunk->bytes, 0, CONFIG_CHUNK_SIZE);
		memcpy(chunk->bytes, data + at, MIN(CONFIG_CHUNK_SIZE, chunk->size - at));
		state_put_config(state, chunk);
	}
	return at >= chunk->size;
}

const struct config_record *state_config_version_before(const struct state *state)
{
	const struct config_record *latest = state_config_version(state, UINT32_MAX);

	return latest ? state_config_version(state, latest->version - 1) : NULL;
}

/* The two latest versions stay. Any other is older, or was left unfinished by a master. */
static const struct config_record *find_needless_chunk(const struct state *state)
{
	const struct config_record *chunk = state_last_config_chunk(state, UINT32_MAX);

	for (unsigned kept = 0;
	     chunk && kept < 2 && chunk == state_config_version(state, chunk->version); kept++)
		chunk = state_last_config_chunk(state, chunk->version - 1);
	return chunk;
}

bool config_chunks_prune(struct state *state, unsigned most)
{
	const struct config_record *chunk;

	while ((chunk = find_needless_chunk(state)) && most--)
		state_remove_config(state, chunk);
	return !chunk;
}
