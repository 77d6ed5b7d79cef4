#include "replication/divergent_writes.h"

#include "replication/codec.h"
#include "sm/base/text.h"

enum {
	FRAME_SIZE = 32 << 10
};

/* The log indexes of its latest change and registration. Zero once the peer need not know. */
struct entry {
	uint64_t key; /* a port's or a node's GUID, an MLID or a P_Key */
	uint64_t changed, registered;
};

struct divergent_writes {
	GTree *ports, *groups, *partitions, *drains;
	uint64_t committed_alone; /* in any of the terms that left it */
};

struct divergent_writes *divergent_writes_new(void)
{
	struct divergent_writes *writes = g_new(struct divergent_writes, 1);

	*writes = (struct divergent_writes){ guid_tree_new(g_free), guid_tree_new(g_free),
					     guid_tree_new(g_free), guid_tree_new(g_free), 0 };
	return writes;
}

void divergent_writes_free(struct divergent_writes *writes)
{
	g_tree_unref(writes->ports);
	g_tree_unref(writes->groups);
	g_tree_unref(writes->partitions);
	g_tree_unref(writes->drains);
	g_free(writes);
}

static struct entry *entry_of(GTree *entries, uint64_t key)
{
	struct entry *entry = g_tree_lookup(entries, &key);

	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->key = key;
		g_tree_insert(entries, &entry->key, entry);
	}
	return entry;
}

void divergent_writes_note(struct divergent_writes *writes, const struct state *state,
			   const struct change *change)
{
	const struct endport *owner =
		change->removed ? state_endport(state, change_registrant(change)) : NULL;

	if (change->kind == RECORD_PARTITION)
		entry_of(writes->partitions, change->partition.pkey)->changed = state->serial;
	if (change->kind == RECORD_PARTITION_MEMBER)
		entry_of(writes->partitions, change->partition_member.pkey)->changed =
			state->serial;
	if (change->kind == RECORD_DRAIN)
		entry_of(writes->drains, change->drain.node_guid)->changed = state->serial;
	/* Of removals, only a client's Delete counts: not those that a port's going down caused. */
	if (change->removed && !(owner && owner->record.in_service))
		return;
	if (change->kind == RECORD_GROUP)
		entry_of(writes->groups, change->group.mlid)->changed = state->serial;
	else if (change->kind == RECORD_ENDPORT)
		entry_of(writes->ports, change->endport.guid)->changed = state->serial;
	else if (change->kind == RECORD_NEIGHBOR)
		entry_of(writes->ports, change->neighbor.guid)->changed = state->serial;
	else if (change->kind == RECORD_PORT_KEY)
		entry_of(writes->ports, change->port_key.guid)->changed = state->serial;
	else if (change_registrant(change))
		entry_of(writes->ports, change_registrant(change))->registered = state->serial;
}

void divergent_writes_note_edits(struct divergent_writes *writes, const struct state *state)
{
	EACH_VALUE(const struct run_time_partition, partition, state->run_time.partitions)
		entry_of(writes->partitions, partition->key)->changed = state->serial;
	EACH_VALUE(const struct drain_record, drain, state->drains)
		entry_of(writes->drains, drain->node_guid)->changed = state->serial;
}

static void prune(GTree *entries, uint64_t acknowledged, bool was_alone)
{
	EACH_VALUE(struct entry, entry, entries) {
		if (!was_alone || entry->changed <= acknowledged)
			entry->changed = 0;
		if (!was_alone || entry->registered <= acknowledged)
			entry->registered = 0;
	}
}

void divergent_writes_prune(struct divergent_writes *writes, uint64_t acknowledged,
			    uint64_t committed_alone)
{
	writes->committed_alone = MAX(writes->committed_alone, committed_alone);

	bool was_alone = writes->committed_alone > acknowledged;

	prune(writes->ports, acknowledged, was_alone);
	prune(writes->groups, acknowledged, was_alone);
	prune(writes->partitions, acknowledged, was_alone);
	prune(writes->drains, acknowledged, was_alone);
}

static char *list_changed(GTree *entries, int digits)
{
	GString *text = g_string_new(NULL);
	unsigned count = 0;

	EACH_VALUE(const struct entry, entry, entries)
		if (entry->changed && text_list_next(text, &count))
			g_string_append_printf(text, "0x%0*" PRIx64, digits, entry->key);
	text_list_end(text, count);
	return g_string_free(text, !count);
}

char *divergent_writes_partitions(const struct divergent_writes *writes)
{
	return list_changed(writes->partitions, 4);
}

char *divergent_writes_drains(const struct divergent_writes *writes)
{
	return list_changed(writes->drains, 16);
}

static void send_if_past(GByteArray *changes, size_t size, const struct peer_link *link)
{
	if (changes->len > size) {
		FRAME_SEND(link, DIVERGENT_WRITES, divergent_writes, frame_bytes(changes));
		g_byte_array_set_size(changes, 0);
	}
}

static void append(void *changes, const struct change *change)
{
	codec_append(changes, change);
}

/* Without these, the other master could not reach a port that only we have given a key. */
static void append_key(GByteArray *changes, const struct state *state, uint64_t guid)
{
	const struct change_sink sink = { append, changes };

	if (!state_port_key(state, guid))
		return;
	state_list(state, RECORD_PORT_KEY, &guid, &sink);
	state_list(state, RECORD_NEIGHBOR, &guid, &sink);
}

void divergent_writes_send_keys(const struct state *state, const struct peer_link *link)
{
	g_autoptr(GByteArray) changes = g_byte_array_new();

	EACH_VALUE(const struct port_key_record, record, state->port_keys) {
		append_key(changes, state, record->guid);
		send_if_past(changes, FRAME_SIZE, link);
	}
	send_if_past(changes, 0, link);
}

void divergent_writes_send(const struct divergent_writes *writes, const struct state *state,
			   const struct peer_link *link)
{
	g_autoptr(GByteArray) changes = g_byte_array_new();

	EACH_VALUE(const struct entry, entry, writes->groups) {
		const struct group *group = state_group(state, entry->key);

		if (entry->changed && group && !group->record.retired)
			codec_append(changes,
				     &(struct change){ RECORD_GROUP, .group = group->record });
		send_if_past(changes, FRAME_SIZE, link);
	}
	EACH_VALUE(const struct entry, entry, writes->ports) {
		const struct endport *endport = state_endport(state, entry->key);

		if (entry->changed)
			append_key(changes, state, entry->key);
		if ((entry->changed || entry->registered) && endport) {
			struct change change = { RECORD_ENDPORT, .endport = endport->record };

			change.endport.needs_reregister = entry->registered;
			codec_append(changes, &change);
		}
		send_if_past(changes, FRAME_SIZE, link);
	}
	send_if_past(changes, 0, link);
}
