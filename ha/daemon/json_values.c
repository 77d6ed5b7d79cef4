#include "ha/daemon/json_values.h"

#include "sm/base/text.h"
#include "sm/mad/rates.h"
#include "sm/model/names.h"

json_t *guid_json(uint64_t guid)
{
	return guid ? json_sprintf(GUID_FORMAT, guid) : json_null();
}

json_t *text_or_null(const char *text)
{
	return text ? json_string(text) : json_null();
}

json_t *hex_json(uint32_t value)
{
	return json_sprintf("0x%04x", value);
}

json_t *gbps_json(uint32_t mbps)
{
	if (!mbps)
		return json_null();
	return mbps % 1000 ? json_real(mbps / 1000.0) : json_integer(mbps / 1000);
}

json_t *mtu_json(uint8_t code)
{
	return json_integer(mtu_bytes(code & 7));
}

json_t *time_json(int64_t real_time_us)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(real_time_us / G_USEC_PER_SEC);
	g_autofree char *seconds = g_date_time_format(time, "%FT%T");

	return json_sprintf("%s.%03dZ", seconds, (int)(real_time_us / 1000 % 1000));
}

json_t *direction_json(const struct config *config, const struct port *port)
{
	const struct port *far = port->far;

	return json_pack("{s:s, s:i, s:o, s:s, s:i, s:o}", "from",
			 node_name(config, port->node).text, "from_port", port->number, "from_guid",
			 guid_json(port->node->record.guid), "to",
			 node_name(config, far->node).text, "to_port", far->number, "to_guid",
			 guid_json(far->node->record.guid));
}

json_t *texts_json(const GPtrArray *texts)
{
	json_t *array = json_array();

	EACH_ITEM(const char, text, texts) {
		g_autofree char *shown = text_printable(text);

		json_array_append_new(array, json_string(shown));
	}
	return array;
}

json_t *warnings_json(const struct config *config)
{
	json_t *warnings = json_array();

	EACH_ITEM(const struct finding, finding, config->findings)
		if (finding->severity >= SEVERITY_WARNING)
			json_array_append_new(warnings, json_string(finding->text));
	return warnings;
}

static int append_bytes(const char *bytes, size_t size, void *text)
{
	g_string_append_len(text, bytes, (gssize)size);
	return 0;
}

static void append_text(GString *text, const json_t *value)
{
	json_dump_callback(value, append_bytes, text,
			   JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
}

void json_append_row(GString *array, json_t *row)
{
	if (!row)
		return;
	if (array->len > 1)
		g_string_append_c(array, ',');
	append_text(array, row);
	json_decref(row);
}

GString *json_to_text(json_t *value)
{
	GString *text = g_string_new(NULL);

	append_text(text, value);
	json_decref(value);
	return text;
}
