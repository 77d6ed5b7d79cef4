#include "replication/legacy.h"

#include "replication/codec.h"

enum {
	FRAME_SIZE = 32 << 10
};

/* The indexes of the latest changes. Zero once they are of no more interest. */
struct mark {
	uint64_t key; /* a port's GUID, or an MLID */
	uint64_t changed, registered;
};

struct legacy {
	GTree *ports, *groups;
	uint64_t committed_alone; /* in any of the terms that left it */
};

struct legacy *legacy_new(void)
{
	struct legacy *legacy = g_new(struct legacy, 1);

	*legacy = (struct legacy){ guid_tree_new(g_free), guid_tree_new(g_free), 0 };
	return legacy;
}

void legacy_free(struct legacy *legacy)
{
	g_tree_unref(legacy->ports);
	g_tree_unref(legacy->groups);
	g_free(legacy);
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
	case FACT_ALIAS:
		return change->alias.guid;
	case FACT_SERVICE:
		return change->service.guid;
	case FACT_SUBSCRIPTION:
		return change->subscription.guid;
	case FACT_MEMBER:
		return change->member.guid;
	default:
		return 0;
	}
}

void legacy_note(struct legacy *legacy, const struct state *state, const struct change *change)
{
	const struct endpoint *owner =
		change->removed ? state_endpoint(state, registrant(change)) : NULL;

	/* What goes with its port was never asked to go. A leave that was granted is news. */
	if (change->removed && !(owner && owner->fact.in_service))
		return;
	if (change->kind == FACT_GROUP)
		mark_of(legacy->groups, change->group.mlid)->changed = state->serial;
	else if (change->kind == FACT_ENDPOINT)
		mark_of(legacy->ports, change->endpoint.guid)->changed = state->serial;
	else if (registrant(change))
		mark_of(legacy->ports, registrant(change))->registered = state->serial;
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

void legacy_settle(struct legacy *legacy, uint64_t acknowledged, uint64_t committed_alone)
{
	legacy->committed_alone = MAX(legacy->committed_alone, committed_alone);
	settle(legacy->ports, acknowledged, legacy->committed_alone > acknowledged);
	settle(legacy->groups, acknowledged, legacy->committed_alone > acknowledged);
}

static void send_if_past(GByteArray *changes, size_t size, const struct peer_link *link)
{
	if (changes->len > size) {
		FRAME_SEND(link, LEGACY, legacy, frame_bytes(changes));
		g_byte_array_set_size(changes, 0);
	}
}

void legacy_send(const struct legacy *legacy, const struct state *state,
		 const struct peer_link *link)
{
	g_autoptr(GByteArray) changes = g_byte_array_new();

	EACH_VALUE(const struct mark, mark, legacy->groups) {
		const struct group *group = state_group(state, mark->key);

		if (mark->changed && group && !group->fact.retired)
			codec_append(changes, &(struct change){ FACT_GROUP, .group = group->fact });
		send_if_past(changes, FRAME_SIZE, link);
	}
	EACH_VALUE(const struct mark, mark, legacy->ports) {
		const struct endpoint *endpoint = state_endpoint(state, mark->key);

		if ((mark->changed || mark->registered) && endpoint) {
			struct change change = { FACT_ENDPOINT, .endpoint = endpoint->fact };

			change.endpoint.owes_reregister = mark->registered;
			codec_append(changes, &change);
		}
		send_if_past(changes, FRAME_SIZE, link);
	}
	send_if_past(changes, 0, link);
}
