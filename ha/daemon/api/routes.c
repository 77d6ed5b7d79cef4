/* From a request to what it asks for. docs/api.md has the routes. */
#include "ha/daemon/api/call.h"

#include "ha/daemon/json_members.h"
#include "ha/daemon/partition_json.h"
#include "sm/base/text.h"
#include "sm/config/source.h"

#include <microhttpd.h>
#include <string.h>

#define REFUSE(reading, ...)                                                                       \
	(api_call_refuse((reading)->call, MHD_HTTP_BAD_REQUEST, __VA_ARGS__), false)

enum {
	GUID_CHARACTERS_MIN = 16,
	GUID_CHARACTERS_MAX = 20,
	KIB_BYTES = 1024,
};

struct reading {
	struct api_call *call;
	const struct api_request *request;
	const char *operands[2]; /* what the stars of the route stand for */
	json_t *body;
};

void api_call_refuse(struct api_call *call, unsigned status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_free(call->error);
	call->error = text_printable(raw);
	call->status = status;
}

static bool read_pkey(struct reading *reading, const char *text)
{
	uint64_t pkey;

	if (!text || !parse_hex(text, 1, PKEY_DEFAULT, &pkey))
		return REFUSE(reading, "pkey must be a string from \"0x1\" to \"0x7fff\"");
	reading->call->pkey = pkey;
	return true;
}

static bool add_member(struct reading *reading, const char *guid_text, const char *membership)
{
	size_t length = guid_text ? strlen(guid_text) : 0;
	uint64_t guid;

	if (length < GUID_CHARACTERS_MIN || length > GUID_CHARACTERS_MAX ||
	    !parse_hex(guid_text, 1, UINT64_MAX, &guid))
		return REFUSE(reading,
			      "a GUID must be a string of 16 hexadecimal digits, not " QUOTED,
			      guid_text ? guid_text : "");
	if (!membership || !(same_word(membership, "full") || same_word(membership, "limited")))
		return REFUSE(reading, "a membership must be \"full\" or \"limited\"");

	json_t *members = json_object_get(reading->call->command, "members");

	if (json_array_size(members) == EDIT_MEMBERS_MAX)
		return REFUSE(reading, "a request may name at most %d GUIDs", EDIT_MEMBERS_MAX);
	json_array_append_new(members,
			      json_sprintf(GUID_FORMAT "%s", guid,
					   same_word(membership, "full") ? "" : "=limited"));
	return true;
}

/* Some clients send null for what they leave to the default. */
static json_t *given(const struct reading *reading, const char *name)
{
	json_t *value = json_object_get(reading->body, name);

	return json_is_null(value) ? NULL : value;
}

static bool read_members(struct reading *reading)
{
	const json_t *guids = given(reading, "guids"), *each = given(reading, "memberships");
	const json_t *common = given(reading, "membership");

	if (!json_is_array(guids))
		return REFUSE(reading, "guids must be a list");
	if (each && (!json_is_array(each) || json_array_size(each) != json_array_size(guids)))
		return REFUSE(reading, "memberships must be a list with one for each GUID");
	for (size_t i = 0; i < json_array_size(guids); i++) {
		const json_t *membership = each ? json_array_get(each, i) : common;

		if (!add_member(reading, json_string_value(json_array_get(guids, i)),
				membership ? json_string_value(membership) : "full"))
			return false;
	}
	return true;
}

static bool read_flag(struct reading *reading, const char *name, const char *our_name)
{
	json_t *value = given(reading, name);

	if (value && !json_is_boolean(value))
		return REFUSE(reading, "%s must be true or false", name);
	if (value)
		json_object_set(reading->call->command, our_name, value);
	return true;
}

/* The command checks the ranges. */
static bool read_number(struct reading *reading, const char *name, const char *our_name,
			double unit)
{
	const json_t *value = given(reading, name);
	double number = json_number_value(value) * unit;

	if (value && (!json_is_number(value) || number < 0 || number >= UINT16_MAX))
		return REFUSE(reading, "%s must be a number in its range", name);
	if (value)
		json_object_set_new(reading->call->command, our_name,
				    number == (int)number ? json_integer((int)number)
							  : json_real(number));
	return true;
}

static bool read_qos(struct reading *reading)
{
	return read_number(reading, "mtu_limit", "mtu", KIB_BYTES) &&
	       read_number(reading, "rate_limit", "gbps", 1) &&
	       read_number(reading, "service_level", "sl", 1);
}

static bool read_settings(struct reading *reading)
{
	json_t *name = given(reading, "partition_name");

	if (name && (!json_is_string(name) || json_string_length(name) >= PARTITION_NAME_SIZE))
		return REFUSE(reading, "partition_name must be a string of up to %d bytes",
			      PARTITION_NAME_SIZE - 1);
	if (json_string_length(name))
		json_object_set(reading->call->command, "name", name);
	json_object_set_new(reading->call->command, "may_create", json_true());
	return read_flag(reading, "index0", "index0") &&
	       read_flag(reading, "ip_over_ib", "ipoib") && read_qos(reading);
}

static bool begin_change(struct reading *reading, enum edit_verb verb, const char *pkey)
{
	if (!read_pkey(reading, pkey))
		return false;
	reading->call->command =
		json_pack("{s:s, s:s, s:i, s:[]}", "command", "partition", "verb",
			  edit_verb_names[verb], "pkey", reading->call->pkey, "members");
	return true;
}

static bool begin_change_by_body(struct reading *reading, enum edit_verb verb)
{
	const struct api_request *request = reading->request;
	json_error_t error;

	reading->body = json_loadb(request->body ? request->body : "", request->body_size,
				   JSON_REJECT_DUPLICATES, &error);
	if (!json_is_object(reading->body))
		return REFUSE(reading, "the body must be a JSON object%s%s",
			      reading->body ? "" : ": ", reading->body ? "" : error.text);
	return begin_change(reading, verb, member_text(reading->body, "pkey"));
}

static bool add_guids(struct reading *reading)
{
	return begin_change_by_body(reading, EDIT_ADD) && read_members(reading) &&
	       read_settings(reading) &&
	       (json_array_size(given(reading, "guids")) ||
		REFUSE(reading,
		       "guids is empty; POST /resources/pkeys/add makes an empty partition"));
}

static bool replace_guids(struct reading *reading)
{
	return begin_change_by_body(reading, EDIT_REPLACE) && read_members(reading) &&
	       read_settings(reading);
}

static bool remove_guids(struct reading *reading)
{
	return begin_change_by_body(reading, EDIT_REMOVE) && read_members(reading);
}

static bool remove_guids_in_path(struct reading *reading)
{
	g_auto(GStrv) guids = g_strsplit(reading->operands[1], ",", 0);
	bool is_valid = begin_change(reading, EDIT_REMOVE, reading->operands[0]);

	for (char **guid = guids; is_valid && *guid; guid++)
		is_valid = add_member(reading, *guid, "full");
	return is_valid;
}

static bool create_partition(struct reading *reading)
{
	return begin_change_by_body(reading, EDIT_CREATE) && read_settings(reading) &&
	       (!given(reading, "guids") || read_members(reading));
}

static bool delete_partition(struct reading *reading)
{
	return begin_change(reading, EDIT_DELETE, reading->operands[0]);
}

static bool set_qos(struct reading *reading)
{
	return begin_change_by_body(reading, EDIT_ADD) && read_qos(reading);
}

static bool get_partitions(struct reading *reading)
{
	const struct api_request *request = reading->request;

	reading->call->with_guids = request->guids_data && same_word(request->guids_data, "true");
	reading->call->with_qos = request->qos_conf && same_word(request->qos_conf, "true");
	return !reading->operands[0] || read_pkey(reading, reading->operands[0]);
}

static bool get_ports(struct reading *reading)
{
	const char *type = reading->request->sys_type;

	return !type || same_word(type, "Computer") ||
	       REFUSE(reading, "only the ports of sys_type=Computer are listed");
}

static const struct route {
	const char *method, *path;
	enum api_subject subject;
	bool (*read)(struct reading *reading);
} routes[] = {
	{ "GET", "app/ufm_version", API_VERSION, NULL },
	{ "GET", "app/smconf", API_SM_CONF, NULL },
	{ "GET", "resources/ports", API_PORTS, get_ports },
	{ "GET", "resources/pkeys", API_PARTITIONS, get_partitions },
	{ "GET", "resources/pkeys/*", API_PARTITIONS, get_partitions },
	{ "POST", "resources/pkeys", API_CHANGE, add_guids },
	{ "PUT", "resources/pkeys", API_CHANGE, replace_guids },
	{ "POST", "resources/pkeys/add", API_CHANGE, create_partition },
	{ "PUT", "resources/pkeys/qos_conf", API_CHANGE, set_qos },
	{ "POST", "actions/remove_guids_from_pkey", API_CHANGE, remove_guids },
	{ "DELETE", "resources/pkeys/*/guids/*", API_CHANGE, remove_guids_in_path },
	{ "DELETE", "resources/pkeys/*", API_CHANGE, delete_partition },
};

static bool matches(const struct route *route, char **segments, const char **operands)
{
	g_auto(GStrv) patterns = g_strsplit(route->path, "/", 0);
	char **pattern = patterns;

	operands[0] = operands[1] = NULL;
	for (; *pattern && *segments && **segments; pattern++, segments++)
		if (g_str_equal(*pattern, "*"))
			*operands++ = *segments;
		else if (!g_str_equal(*pattern, *segments))
			return false;
	return !*pattern && (!*segments || (!**segments && !segments[1]));
}

static const char *after_prefix(const char *path)
{
	static const char *const prefixes[] = { "/ufmRest/", "/ufmRestV3/" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return path + strlen(prefixes[i]);
	return "";
}

static void route(struct api_call *call, const struct api_request *request)
{
	g_auto(GStrv) segments = g_strsplit(after_prefix(request->path), "/", 0);
	struct reading reading = { call, .request = request };
	bool is_known = false;

	for (const struct route *row = routes; row < routes + G_N_ELEMENTS(routes); row++) {
		if (!matches(row, segments, reading.operands))
			continue;
		is_known = true;
		if (!g_str_equal(row->method, request->method))
			continue;
		if (!row->read || row->read(&reading))
			call->subject = row->subject;
		json_decref(reading.body);
		return;
	}
	/* OpenStack's driver takes 501, and 404 to a DELETE, for success. */
	if (is_known || g_str_equal(request->method, "DELETE"))
		api_call_refuse(call, MHD_HTTP_METHOD_NOT_ALLOWED,
				"that method is not served here");
	else
		api_call_refuse(call, MHD_HTTP_NOT_FOUND, "there is no such route");
}

struct api_call *api_call_new(const struct api_request *request)
{
	struct api_call *call = g_new(struct api_call, 1);

	*call = (struct api_call){ g_strdup_printf("%.16s %.120s", request->method, request->path),
				   api_credentials_of(request->authorization),
				   .status = MHD_HTTP_OK };
	route(call, request);
	return call;
}

void api_call_free(struct api_call *call)
{
	if (call->text)
		g_string_free(call->text, TRUE);
	g_clear_pointer(&call->partitions, g_array_unref);
	json_decref(call->command);
	g_free(call->error);
	g_free(call->line);
	g_free(call);
}
