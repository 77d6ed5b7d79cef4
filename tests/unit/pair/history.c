#include "tests/unit/pair/history.h"

#include "replication/codec.h"
#include "tests/records.h"
#include "tests/unit/cmocka_all.h"

#include <string.h>

enum {
	FIRST_FILLED_GUID = 0x1000,
	FIRST_FILLED_LID = 16,
	FILLED_MLID = MLID_FIRST + 16,
	KEYS = 4,
};

static struct node_record switch_record(uint64_t guid)
{
	return (struct node_record){ guid, .info = { .type = NODE_SWITCH, .port_count = KEYS } };
}

void state_fill(struct state *state, unsigned count)
{
	state_put_group(state, &(struct group_record){ FILLED_MLID, .attribute.mgid = { 1, 1 } });
	for (unsigned i = 0; i < count; i++) {
		uint64_t guid = FIRST_FILLED_GUID + i;
		struct node_record node = switch_record(guid);

		state_put_node(state, &node);
		state_put_lft(state, &(struct lft_record){ .node_guid = guid });
		state_put_endport(state,
				  &(struct endport_record){ guid, .lid = FIRST_FILLED_LID + i });
		state_put_member(
			state, &(struct member_record){ FILLED_MLID, guid, guid, .join_state = 1 });
	}
}

static uint8_t any_key(GRand *random)
{
	return g_rand_int_range(random, 1, KEYS + 1);
}

/* On both sides of what state_fill makes, so that an iteration meets them in different steps. */
static uint64_t any_guid(GRand *random)
{
	return g_rand_boolean(random) ? any_key(random) : UINT64_MAX - any_key(random) + 1;
}

static struct change any_change(GRand *random)
{
	enum record_kind kind = g_rand_int_range(random, 0, RECORD_KIND_COUNT);
	uint64_t guid = any_guid(random), other = any_guid(random);
	uint8_t key = any_key(random), value = any_key(random);

	switch (kind) {
	case RECORD_SUBNET:
		return (struct change){ kind, .subnet.term = value };
	case RECORD_NODE:
		return (struct change){ kind, .node = switch_record(guid) };
	case RECORD_PORT:
		return (struct change){ kind, .port = { guid, 0, other, .info.state = value } };
	case RECORD_LINK:
		return (struct change){ kind, .link = { guid, key, other, value } };
	case RECORD_LFT:
		return (struct change){ kind, .lft = { guid, key, { value } } };
	case RECORD_MFT:
		return (struct change){ kind, .mft = { guid, key, 0, { { value } } } };
	case RECORD_ENDPORT:
		return (struct change){ kind, .endport = { guid, .lid = key + value } };
	case RECORD_PKEY:
		return (struct change){ kind,
					.pkey = { guid, .slots = { { value } },
						  .former = { { 0, value } }, .ages = { 0, 1 } } };
	case RECORD_ALIAS:
		return (struct change){ kind, .alias = { guid, 1, .alias = value } };
	case RECORD_SERVICE:
		return (struct change){ kind, .service = { guid, .attribute.lease_s = value } };
	case RECORD_SUBSCRIPTION:
		return (struct change){ kind, .subscription = { guid, .sl = value } };
	case RECORD_GROUP:
		return (struct change){ kind, .group = { MLID_FIRST + key,
							 .attribute.mgid.guid = value } };
	case RECORD_MEMBER:
		return (struct change){ kind, .member = { MLID_FIRST + key, 1, guid,
							  .join_state = value } };
	case RECORD_CONFIG:
		return (struct change){ kind, .config = { guid, key, 1000, .digest = value } };
	case RECORD_PARTITION:
		return (struct change){ kind, .partition = { key, "a", .mtu = value, .rate = 3 } };
	case RECORD_PARTITION_MEMBER:
		return (struct change){ kind,
					.partition_member = { key, guid, .is_full = value % 2 } };
	case RECORD_PORT_KEY:
		return (struct change){ kind, .port_key = { guid, key, .given = value } };
	case RECORD_NEIGHBOR:
		return (struct change){ kind, .neighbor = { guid, key, other, value } };
	case RECORD_DRAIN:
		return (struct change){ kind, .drain = { guid, key, .far_number = value } };
	case RECORD_BASELINE_NODE:
		return (struct change){ kind, .baseline_node = { guid, .missing_since_s = value } };
	case RECORD_BASELINE_LINK:
		return (struct change){ kind, .baseline_link = { guid, key, other,
								 .far_number = value } };
	case RECORD_LAST_HOP_VL:
		return (struct change){ kind,
					.last_hop_vl = { guid, key, .inputs = { { value } } } };
	case RECORD_QUARANTINE:
	case RECORD_KIND_COUNT:
		break;
	}
	return (struct change){ kind, .quarantine = { guid, key, .relapses = value } };
}

void state_stir(struct state *state, GRand *random)
{
	struct change change;

	do {
		change = any_change(random);
		change.removed = g_rand_int_range(random, 0, 5) < 2;
	} while (state_apply(state, &change) <= 0);
}

void state_reroute(struct state *state, size_t bytes)
{
	struct lft_record record = { .node_guid = FIRST_FILLED_GUID };

	for (size_t done = 0; done < bytes; done += sizeof record) {
		memcpy(record.ports, &state->serial, sizeof state->serial);
		state_put_lft(state, &record);
	}
}

static void keep_encoded(void *records, const struct change *change)
{
	GByteArray *bytes = g_byte_array_new();

	codec_append(bytes, change);
	g_ptr_array_add(records, g_byte_array_free_to_bytes(bytes));
}

static int compare_records(const void *a, const void *b)
{
	return g_bytes_compare(*(GBytes *const *)a, *(GBytes *const *)b);
}

GPtrArray *state_records(const struct state *state, bool only_durable)
{
	GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	struct change_sink sink = { keep_encoded, records };

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		if (!only_durable || record_is_durable(kind))
			list_records(state, kind, &sink);
	g_ptr_array_sort(records, compare_records);
	return records;
}

void assert_same_records(const GPtrArray *a, const GPtrArray *b)
{
	assert_int_equal(a->len, b->len);
	for (unsigned i = 0; i < a->len; i++)
		assert_true(g_bytes_equal(a->pdata[i], b->pdata[i]));
}

void assert_same_state(const struct state *a, const struct state *b)
{
	g_autoptr(GPtrArray) ours = state_records(a, false), theirs = state_records(b, false);

	assert_same_records(ours, theirs);
}
