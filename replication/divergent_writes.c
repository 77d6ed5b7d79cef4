#include "replication/divergent_writes.h"

#include "replication/codec.h"

enum {
	FRAME_SIZE = 32 << 10
};

/* The indexes of the latest changes. Zero once they are of no more interest. */
struct mark {
	uint64_t key; /* a port's GUID, or an MLID */
	uint64_t changed, registered;
};

struct divergent_writes {
	GTree *ports, *groups;
	uint64_t committed_alone; /* in any of the terms that left it */
};

struct divergent_writes *divergent_writes_new(void)
{
	struct divergent_writes *divergent_writes = g_new(struct divergent_writes, 1);

	*divergent_writes =
		(struct divergent_writes){ guid_tree_new(g_free), guid_tree_new(g_free), 0 };
	return divergent_writes;
}

void divergent_writes_free(struct divergent_writes *divergent_writes)
{
	g_tree_unref(divergent_writes->ports);
	g_tree_unref(divergent_writes->groups);
	g_free(divergent_writes);
}

static struct mark *mark_of(GTree *marks, uint64_t key)
{
	struct mark *mark = g_tree_lookup(marks, &key);

	if (!mark) {
		mark = g_new0(struct mark, 1);
		mark->key = key;
		g_tree_insert(marks, &mark->key, mark);
	}
	return mark;
}

static uint64_t registrant(const struct change *change)
{
	switch (change->kind) {
	case RECORD_ALIAS:
		return change->alias.guid;
	case RECORD_SERVICE:
		return change->service.guid;
	case RECORD_SUBSCRIPTION:
		return change->subscription.guid;
	case RECORD_MEMBER:
		return change->member.guid;
	default:
		return 0;
	}
}

void divergent_writes_note(struct divergent_writes *divergent_writes, const struct state *state,
			   const struct change *change)
{
	const struct endport *owner =
		change->removed ? state_endport(state, registrant(change)) : NULL;

	/* What goes with its port was never asked to go. A leave that was granted is news. */
	if (change->removed && !(owner && owner->record.in_service))
		return;
	if (change->kind == RECORD_GROUP)
		mark_of(divergent_writes->groups, change->group.mlid)->changed = state->serial;
	else if (change->kind == RECORD_ENDPORT)
		mark_of(divergent_writes->ports, change->endport.guid)->changed = state->serial;
	else if (registrant(change))
		mark_of(divergent_writes->ports, registrant(change))->registered = state->serial;
}

static void settle(GTree *marks, uint64_t acknowledged, bool was_alone)
{
	EACH_VALUE(struct mark, mark, marks) {
		if (!was_alone || mark->changed <= acknowledged)
			mark->changed = 0;
		if (!was_alone || mark->registered <= acknowledged)
			mark->registered = 0;
	}
}

void divergent_writes_prune(struct divergent_writes *divergent_writes, uint64_t acknowledged,
			    uint64_t committed_alone)
{
	divergent_writes->committed_alone = MAX(divergent_writes->committed_alone, committed_alone);
	settle(divergent_writes->ports, acknowledged,
	       divergent_writes->committed_alone > acknowledged);
	settle(divergent_writes->groups, acknowledged,
	       divergent_writes->committed_alone > acknowledged);
}

static void send_if_past(GByteArray *changes, size_t size, const struct peer_link *link)
{
	if (changes->len > size) {
		FRAME_SEND(link, DIVERGENT_WRITES, divergent_writes, frame_bytes(changes));
		g_byte_array_set_size(changes, 0);
	}
}

void divergent_writes_send(const struct divergent_writes *divergent_writes,
			   const struct state *state, const struct peer_link *link)
{
	g_autoptr(GByteArray) changes = g_byte_array_new();

	EACH_VALUE(const struct mark, mark, divergent_writes->groups) {
		const struct group *group = state_group(state, mark->key);

		if (mark->changed && group && !group->record.retired)
			codec_append(changes,
				     &(struct change){ RECORD_GROUP, .group = group->record });
		send_if_past(changes, FRAME_SIZE, link);
	}
	EACH_VALUE(const struct mark, mark, divergent_writes->ports) {
		const struct endport *endport = state_endport(state, mark->key);

		if ((mark->changed || mark->registered) && endport) {
			struct change change = { RECORD_ENDPORT, .endport = endport->record };

			change.endport.needs_reregister = mark->registered;
			codec_append(changes, &change);
		}
		send_if_past(changes, FRAME_SIZE, link);
	}
	send_if_past(changes, 0, link);
}
