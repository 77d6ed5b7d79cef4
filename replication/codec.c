#include "replication/codec.h"

#include "proto/state.pb-c.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

enum {
	FIRST_RECORD_TAG = 2,
	MESSAGE_ROOM = 256, /* for one record as protobuf-c's struct */
	BLOB_ROOM = 512,    /* for the wire forms of one record's attributes */
	FIELD_ROOM = 15,    /* a tag and a varint, each at its longest */
	ENVELOPE_FIELDS = 4,
	ARENA_BLOCK_SIZE = 32 << 10,
};

/* One member of a record's struct. It maps to the protobuf field in the same position. */
struct field {
	const char *name;
	size_t offset, size;
	const struct wire_layout *layout;
};

#define PLAIN(kind, member) WIRED(kind, member, NULL)
#define WIRED(kind, member, wire_layout)                                                           \
	{                                                                                          \
		.name = #member, .offset = offsetof(struct kind##_record, member),                 \
		.size = MEMBER_SIZE(struct kind##_record, member), .layout = (wire_layout)         \
	}

struct schema {
	unsigned key_fields;
	const struct field *fields;
};

#define SCHEMA(name, key_fields, ...)                                                              \
	static const struct field name##_fields[] = { __VA_ARGS__, { 0 } };                        \
	static const struct schema name##_schema = { key_fields, name##_fields }

/* clang-format off */
SCHEMA(subnet, 0,
	PLAIN(subnet, term), PLAIN(subnet, master_guid), PLAIN(subnet, standby_guid),
	PLAIN(subnet, sm_lid), PLAIN(subnet, hosts_moved), PLAIN(subnet, needs_rebalance),
	PLAIN(subnet, m_key), PLAIN(subnet, previous_m_key), PLAIN(subnet, qos_hash),
	PLAIN(subnet, revision), PLAIN(subnet, has_stopgap_routes));
SCHEMA(node, 1,
	PLAIN(node, guid), WIRED(node, info, &node_info_layout), PLAIN(node, description),
	WIRED(node, switch_info, &switch_info_layout), PLAIN(node, level), PLAIN(node, rank),
	PLAIN(node, parent_port));
SCHEMA(port, 2,
	PLAIN(port, node_guid), PLAIN(port, number), PLAIN(port, guid),
	WIRED(port, info, &port_info_layout), PLAIN(port, agent));
SCHEMA(link, 2,
	PLAIN(link, node_guid), PLAIN(link, number), PLAIN(link, far_guid),
	PLAIN(link, far_number));
SCHEMA(lft, 2,
	PLAIN(lft, node_guid), PLAIN(lft, block), PLAIN(lft, ports));
SCHEMA(mft, 3,
	PLAIN(mft, node_guid), PLAIN(mft, block), PLAIN(mft, position),
	WIRED(mft, entries, &mft_block_layout));
SCHEMA(endport, 1,
	PLAIN(endport, guid), PLAIN(endport, lid), PLAIN(endport, lmc),
	PLAIN(endport, in_service), PLAIN(endport, needs_reregister),
	PLAIN(endport, generation), PLAIN(endport, pending_guid_blocks),
	PLAIN(endport, pkey_event));
SCHEMA(pkey, 2,
	PLAIN(pkey, guid), PLAIN(pkey, block), WIRED(pkey, slots, &pkey_block_layout),
	WIRED(pkey, former, &pkey_block_layout), PLAIN(pkey, ages));
SCHEMA(alias, 2,
	PLAIN(alias, guid), PLAIN(alias, index), PLAIN(alias, alias),
	PLAIN(alias, generation));
SCHEMA(service, 4,
	PLAIN(service, guid), PLAIN(service, id), PLAIN(service, gid_guid),
	PLAIN(service, pkey), WIRED(service, attribute, &sa_service_record_layout),
	PLAIN(service, generation));
SCHEMA(subscription, 2,
	PLAIN(subscription, guid), WIRED(subscription, info, &inform_info_layout),
	PLAIN(subscription, sl), PLAIN(subscription, pkey), PLAIN(subscription, needs_grh),
	PLAIN(subscription, gid_guid), PLAIN(subscription, generation));
SCHEMA(group, 1,
	PLAIN(group, mlid), WIRED(group, attribute, &sa_member_record_layout),
	PLAIN(group, permanent), PLAIN(group, retired));
SCHEMA(member, 2,
	PLAIN(member, mlid), PLAIN(member, gid_guid), PLAIN(member, guid),
	PLAIN(member, join_state), PLAIN(member, proxy_guid), PLAIN(member, generation));
SCHEMA(quarantine, 2,
	PLAIN(quarantine, node_guid), PLAIN(quarantine, number), PLAIN(quarantine, reason),
	PLAIN(quarantine, relapses), PLAIN(quarantine, in_force));
SCHEMA(config, 2,
	PLAIN(config, version), PLAIN(config, index), PLAIN(config, size), PLAIN(config, digest),
	PLAIN(config, rolled_back), PLAIN(config, bytes));
SCHEMA(partition, 1,
	PLAIN(partition, pkey), PLAIN(partition, name), PLAIN(partition, ipoib),
	PLAIN(partition, mtu), PLAIN(partition, rate), PLAIN(partition, sl),
	PLAIN(partition, permanent));
SCHEMA(partition_member, 2,
	PLAIN(partition_member, pkey), PLAIN(partition_member, guid),
	PLAIN(partition_member, is_full), PLAIN(partition_member, index0));
SCHEMA(port_key, 1,
	PLAIN(port_key, guid), PLAIN(port_key, held), PLAIN(port_key, given),
	PLAIN(port_key, is_switch), PLAIN(port_key, unconfirmed));
SCHEMA(neighbor, 2,
	PLAIN(neighbor, guid), PLAIN(neighbor, number), PLAIN(neighbor, far_guid),
	PLAIN(neighbor, far_number));
SCHEMA(drain, 2,
	PLAIN(drain, node_guid), PLAIN(drain, number), PLAIN(drain, description),
	PLAIN(drain, far_guid), PLAIN(drain, far_number));
SCHEMA(baseline_node, 1,
	PLAIN(baseline_node, guid), PLAIN(baseline_node, type), PLAIN(baseline_node, port_count),
	PLAIN(baseline_node, description), PLAIN(baseline_node, planned),
	PLAIN(baseline_node, missing_since_s));
SCHEMA(baseline_link, 2,
	PLAIN(baseline_link, node_guid), PLAIN(baseline_link, number),
	PLAIN(baseline_link, far_guid), PLAIN(baseline_link, far_number),
	PLAIN(baseline_link, planned), PLAIN(baseline_link, missing_since_s));
SCHEMA(last_hop_vl, 2,
	PLAIN(last_hop_vl, node_guid), PLAIN(last_hop_vl, number), PLAIN(last_hop_vl, inputs),
	PLAIN(last_hop_vl, status));
/* clang-format on */

/* A kind that has no schema here, or not its number in proto/state.proto, does not compile. */
#define SCHEMA_ROW(NAME, name, source) &name##_schema,
#define CHECK_TAG(NAME, name, source)                                                              \
	static_assert(PB__CHANGE__RECORD_##NAME == (int)RECORD_##NAME + FIRST_RECORD_TAG, #name);

static const struct schema *const schemas[] = { RECORD_KINDS(SCHEMA_ROW) };
RECORD_KINDS(CHECK_TAG)

/* Field 0 of a Change is `removed`. */
static const ProtobufCFieldDescriptor *change_field(enum record_kind kind)
{
	return &pb__change__descriptor.fields[kind + 1];
}

static const ProtobufCMessageDescriptor *message_of(enum record_kind kind)
{
	return change_field(kind)->descriptor;
}

/* Where a Change keeps its record: all members of a oneof share the place. */
static ProtobufCMessage **record_of(const Pb__Change *message)
{
	return (ProtobufCMessage **)&message->subnet;
}

const char *codec_kind_name(enum record_kind kind)
{
	return change_field(kind)->name;
}

unsigned codec_field_count(enum record_kind kind)
{
	return message_of(kind)->n_fields;
}

bool codec_matches_proto(enum record_kind kind)
{
	const ProtobufCMessageDescriptor *message = message_of(kind);
	const struct field *fields = schemas[kind]->fields;

	for (unsigned i = 0; i < message->n_fields; i++)
		if (g_strcmp0(fields[i].name, message->fields[i].name))
			return false;
	return !fields[message->n_fields].name;
}

static size_t scalar_size(ProtobufCType type)
{
	return type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_FIXED64 ? 8 : 4;
}

/* A field in a form that no compiler or processor affects. Returns its length. */
static size_t portable_form(const struct change *change, unsigned index, uint8_t *out)
{
	const struct field *field = &schemas[change->kind]->fields[index];
	const char *member = (const char *)change_record(change) + field->offset;

	if (field->layout) {
		wire_encode(field->layout, member, out);
		return field->layout->wire_size;
	}
	if (message_of(change->kind)->fields[index].type == PROTOBUF_C_TYPE_BYTES) {
		memcpy(out, member, field->size);
		return field->size;
	}

	uint64_t value = GUINT64_TO_BE(integer_load(member, field->size));

	memcpy(out, &value, sizeof value);
	return sizeof value;
}

void codec_append_key(GByteArray *bytes, const struct change *change)
{
	uint8_t form[BLOB_ROOM];

	for (unsigned i = 0; i < schemas[change->kind]->key_fields; i++)
		g_byte_array_append(bytes, form, portable_form(change, i, form));
}

uint64_t codec_hash(const struct change *change, unsigned field_count)
{
	uint64_t hash = mix64(change->kind + 1);
	uint8_t form[BLOB_ROOM];

	for (unsigned i = 0; i < field_count; i++) {
		size_t size = portable_form(change, i, form);

		for (size_t at = 0; at < size; at += sizeof hash) {
			uint64_t word = 0;

			memcpy(&word, form + at, MIN(sizeof word, size - at));
			hash = mix64(hash ^ GUINT64_FROM_BE(word)) + 1;
		}
	}
	return hash;
}

void codec_append(GByteArray *bytes, const struct change *change)
{
	const struct schema *schema = schemas[change->kind];
	const ProtobufCMessageDescriptor *descriptor = message_of(change->kind);
	unsigned field_count = change->removed ? schema->key_fields : descriptor->n_fields;
	_Alignas(max_align_t) char record[MESSAGE_ROOM];
	uint8_t blobs[BLOB_ROOM], *blob = blobs;

	assert(descriptor->sizeof_message <= sizeof record);
	protobuf_c_message_init(descriptor, record);
	for (unsigned i = 0; i < field_count; i++) {
		const struct field *field = &schema->fields[i];
		const ProtobufCFieldDescriptor *target = &descriptor->fields[i];
		const char *member = (const char *)change_record(change) + field->offset;

		if (target->type == PROTOBUF_C_TYPE_BYTES) {
			ProtobufCBinaryData data = { portable_form(change, i, blob), blob };

			memcpy(record + target->offset, &data, sizeof data);
			blob += data.len;
		} else {
			integer_store(record + target->offset, scalar_size(target->type),
				      integer_load(member, field->size));
		}
	}

	Pb__Change message = PB__CHANGE__INIT, *only = &message;
	Pb__Changes changes = PB__CHANGES__INIT;
	size_t start = bytes->len;

	message.removed = change->removed;
	message.is_optional = record_is_optional(change->kind);
	message.record_case = (Pb__Change__RecordCase)(change->kind + FIRST_RECORD_TAG);
	*record_of(&message) = (ProtobufCMessage *)record;
	changes.n_changes = 1;
	changes.changes = &only;
	/* Asking for the size would cost as much as packing. */
	g_byte_array_set_size(bytes, start + BLOB_ROOM +
					     (descriptor->n_fields + ENVELOPE_FIELDS) * FIELD_ROOM);
	g_byte_array_set_size(bytes, start + pb__changes__pack(&changes, bytes->data + start));
}

static bool read_field(const struct field *field, const ProtobufCFieldDescriptor *source,
		       const void *value, void *member)
{
	if (source->type != PROTOBUF_C_TYPE_BYTES) {
		uint64_t number = integer_load(value, scalar_size(source->type));

		integer_store(member, field->size, number);
		return integer_load(member, field->size) == number;
	}

	const ProtobufCBinaryData *data = value;

	if (!data->len)
		return true;
	if (data->len != (field->layout ? field->layout->wire_size : field->size))
		return false;
	if (field->layout)
		wire_decode(field->layout, data->data, member);
	else
		memcpy(member, data->data, data->len);
	return true;
}

static bool deliver(const Pb__Change *message, const struct change_sink *sink)
{
	const ProtobufCMessage *record = *record_of(message);
	struct change change;

	memset(&change, 0, sizeof change);
	change.kind = (enum record_kind)(message->record_case - FIRST_RECORD_TAG);
	change.removed = message->removed;
	for (unsigned i = 0; i < record->descriptor->n_fields; i++) {
		const struct field *field = &schemas[change.kind]->fields[i];
		const ProtobufCFieldDescriptor *source = &record->descriptor->fields[i];

		if (!read_field(field, source, (const char *)record + source->offset,
				(char *)change_record(&change) + field->offset))
			return false;
	}
	sink->take(sink->context, &change);
	return true;
}

/* Left to itself, protobuf-c spends a third of a standby's time in malloc and free. */
struct arena {
	GSList *blocks;
	char *next;
	size_t room;
};

static void *arena_alloc(void *context, size_t size)
{
	struct arena *arena = context;

	size = DIV_ROUND_UP(size, sizeof(uint64_t)) * sizeof(uint64_t);
	if (size > arena->room || !arena->next) {
		arena->room = MAX(size, ARENA_BLOCK_SIZE);
		arena->next = g_malloc(arena->room);
		arena->blocks = g_slist_prepend(arena->blocks, arena->next);
	}
	arena->next += size;
	arena->room -= size;
	return arena->next - size;
}

static void arena_keep(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

int codec_decode_all(const uint8_t *bytes, size_t size, const struct change_sink *sink,
		     bool *has_missed)
{
	struct arena arena = { 0 };
	Pb__Changes *message = pb__changes__unpack(
		&(ProtobufCAllocator){ arena_alloc, arena_keep, &arena }, size, bytes);
	int result = message ? (int)message->n_changes : -EBADMSG;

	for (size_t i = 0; result >= 0 && i < message->n_changes; i++) {
		const Pb__Change *change = message->changes[i];

		if (change->record_case == PB__CHANGE__RECORD__NOT_SET)
			*has_missed |= !change->is_optional;
		else if (!deliver(change, sink))
			result = -EBADMSG;
	}
	g_slist_free_full(arena.blocks, g_free);
	return result;
}

int codec_decode(const uint8_t *bytes, size_t size, const struct change_sink *sink)
{
	return codec_decode_all(bytes, size, sink, &(bool){ false });
}
