#include "replication/digest.h"

#include "replication/codec.h"

/* A sum, since twins may hold the same records in different orders. */
struct sum {
	unsigned field_count;
	uint64_t value;
};

static void add(void *context, const struct change *change)
{
	struct sum *sum = context;

	sum->value += codec_hash(change, sum->field_count);
}

Pb__Digest digest_step(struct iterator *iterator, const struct state *state, unsigned field_count)
{
	Pb__Digest digest = { MESSAGE(digest), .kind = iterator->kind, .field_count = field_count,
			      .first_owner = iterator->owner };
	struct sum sum = { field_count, 0 };

	digest.last_owner = iterator_step(iterator, state, &(struct change_sink){ add, &sum });
	digest.sum = sum.value;
	return digest;
}

bool digest_matches(const Pb__Digest *digest, const struct state *state)
{
	struct sum sum = { digest->field_count, 0 };
	uint64_t owner = digest->first_owner, in_range = 0;

	if (digest->kind >= RECORD_KIND_COUNT ||
	    digest->field_count > codec_field_count(digest->kind))
		return true;
	while (state_list(state, digest->kind, &owner, &(struct change_sink){ add, &sum }) &&
	       owner <= digest->last_owner) {
		in_range = sum.value;
		if (owner++ == digest->last_owner)
			break;
	}
	return in_range == digest->sum;
}
