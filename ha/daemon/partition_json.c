#include "ha/daemon/partition_json.h"

#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "sm/config/source.h"
#include "sm/mad/rates.h"

#include <string.h>

#define GUID_DIGITS 16
/* Finding a name costs a walk of all nodes. */
#define NAMES_MAX 16

/* A code that no check accepts stands for a value that has none. */
static int mtu_of(const json_t *bytes)
{
	for (int code = MTU_256; code <= MTU_4096; code++)
		if (json_integer_value(bytes) == mtu_bytes(code))
			return code;
	return bytes ? 0 : EDIT_KEEP;
}

static int rate_of(const json_t *gbps)
{
	double mbps = json_number_value(gbps) * 1000;
	uint8_t code = mbps > 0 && mbps < UINT32_MAX ? rate_code((uint32_t)mbps) : 0;

	if (!gbps)
		return EDIT_KEEP;
	return rate_mbps(code) == mbps ? code : 0;
}

static int number_of(const json_t *number, int absent)
{
	json_int_t value = json_integer_value(number);

	if (!number)
		return absent;
	return json_is_integer(number) && value >= 0 && value < UINT16_MAX ? (int)value
									   : UINT16_MAX;
}

/* A GUID is taken as it is, since its port may come later. */
static char *read_member(const struct config *config, const struct state *state, const char *text,
			 struct partition_member *member, unsigned *names)
{
	g_autofree char *port_text = g_strdup(text);
	const char *membership = split_at(port_text, '=');
	char *error = NULL;

	if (membership && g_str_equal(membership, "limited"))
		member->membership = MEMBER_LIMITED;
	else if (membership && !g_str_equal(membership, "full"))
		return g_strdup_printf("a membership must be full or limited, not " QUOTED,
				       membership);
	if ((starts_with(port_text, "0x") || strlen(port_text) == GUID_DIGITS) &&
	    parse_hex(port_text, 0, UINT64_MAX, &member->guid))
		return NULL;
	if (++*names > NAMES_MAX)
		return g_strdup_printf("a request may give at most %d ports by name", NAMES_MAX);

	const struct port *port = port_lookup(config, state, port_text, &error);

	if (port && !port->guid)
		return g_strdup_printf(QUOTED " is a switch's external port, which has no GUID",
				       port_text);
	member->guid = port ? port->guid : 0;
	return error;
}

static char *read_members(const struct config *config, const struct state *state,
			  const json_t *request, GArray *members)
{
	const json_t *texts = json_object_get(request, "members");
	unsigned names = 0;
	char *error = NULL;

	if (texts && !json_is_array(texts))
		return g_strdup("the members must be a list");
	for (size_t i = 0; !error && i < json_array_size(texts); i++) {
		const char *text = json_string_value(json_array_get(texts, i));
		struct partition_member member = { 0, MEMBER_FULL,
						   member_is_true(request, "index0") };

		error = read_member(config, state, text ? text : "", &member, &names);
		g_array_append_val(members, member);
	}
	return error;
}

char *partition_json_read(const struct config *config, const struct state *state,
			  const json_t *request, struct partition_edit *edit, GArray *members)
{
	const json_t *ipoib = json_object_get(request, "ipoib");

	*edit = (struct partition_edit){
		.verb = edit_verb_named(member_text(request, "verb")),
		.pkey = number_of(json_object_get(request, "pkey"), 0),
		.name = member_text(request, "name"),
		.may_create = member_is_true(request, "may_create"),
		.ipoib = ipoib ? json_is_true(ipoib) : EDIT_KEEP,
		.mtu = mtu_of(json_object_get(request, "mtu")),
		.rate = rate_of(json_object_get(request, "gbps")),
		.sl = number_of(json_object_get(request, "sl"), EDIT_KEEP),
		.members = members,
	};
	if (edit->verb == EDIT_VERB_COUNT)
		return g_strdup("that cannot be done to a partition");
	return read_members(config, state, request, members);
}
