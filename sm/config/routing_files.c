/* The files that steer routing: root_guid_file and lfts_file. */
#include <string.h>

#include "sm/config/formats.h"
#include "sm/config/hash.h"
#include "sm/mad/attributes.h"

static uint64_t parse_roots(struct config *config, struct source *source)
{
	g_autoptr(GHashTable) seen = guid_table_new(g_free);
	uint64_t meaning = 0;

	g_clear_pointer(&config->root_guids, g_array_unref);
	for (char *line; (line = source_line(source));) {
		const char *word = take_word(&line); /* a name may follow */
		uint64_t guid;

		if (!parse_number(word, 0, UINT64_MAX, &guid)) {
			SOURCE_REPORT(source, SEVERITY_ERROR,
				      QUOTED " is not a GUID, such as 0x2c9a01", word);
		} else if (!guid) {
			SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: no switch has GUID 0");
		} else if (!g_hash_table_contains(seen, &guid)) {
			source_check_guid(source, word);
			g_hash_table_add(seen, g_memdup2(&guid, sizeof(guid)));
			array_append(&config->root_guids, &guid, sizeof(guid));
			meaning += hash_add(0, guid); /* a sum, since order means nothing */
		}
	}
	return meaning;
}

static bool has_engine(const struct config *config, const char *name)
{
	const char *const *engines = (const char *const *)config->routing_engine;

	return engines && g_strv_contains(engines, name);
}

static const char *roots_unused(const struct config *config)
{
	return has_engine(config, "updn") || has_engine(config, "ftree")
		       ? NULL
		       : "routing_engine lacks updn and ftree";
}

const struct file_format root_guids_format = {
	.max_bytes = 16 * MIB,
	.parse = parse_roots,
	.without = "the engine finds the roots itself",
	.unused = roots_unused,
	.is_always_read = true,
};

/* The hexadecimal number after the first `label` in the text, or 0. */
static uint64_t guid_after(const char *text, const char *label)
{
	const char *at = strcasestr(text, label);

	return at ? g_ascii_strtoull(at + strlen(label), NULL, 16) : 0;
}

/* "0x0004 003 # ... portguid 0x...", where dump_fts has a colon for OpenSM's #. */
static bool parse_route(char *line, struct file_route *route)
{
	uint64_t lid, port;
	char *remark = line + strcspn(line, "#:");

	route->target_guid = guid_after(remark, "portguid");
	*remark = '\0';
	if (!parse_hex(take_word(&line), 0, LID_UNICAST_MAX, &lid) ||
	    !g_ascii_string_to_unsigned(g_strchomp(line), 10, 0, LFT_NO_ROUTE, &port, NULL))
		return false;
	route->lid = lid;
	route->port = port;
	return true;
}

/* The column titles and the closing count. */
static bool is_decoration(const char *line)
{
	return starts_with(line, "#") || starts_with(line, "Lid") || starts_with(line, "Port") ||
	       strcasestr(line, "dumped");
}

static uint64_t parse_lfts(struct config *config, struct source *source)
{
	struct file_route route = { 0 };
	bool in_multicast = false;
	uint64_t meaning = 0;

	g_clear_pointer(&config->file_routes, g_array_unref);
	for (char *line; (line = source_raw_line(source));) {
		if (starts_with(line, "Multicast")) {
			in_multicast = true;
		} else if (starts_with(line, "Unicast")) {
			in_multicast = false;
			route.switch_guid = guid_after(line, "guid");
			if (!route.switch_guid)
				SOURCE_REPORT(source, SEVERITY_ERROR, "the heading has no guid");
		} else if (in_multicast || (!starts_with(line, "0x") && is_decoration(line))) {
			continue;
		} else if (!g_ascii_isdigit(*line) && !strcasestr(line, "guid")) {
			/* Such as a tool's own message. It cannot be a damaged heading or route. */
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      "skipped: it is neither a heading nor a route");
		} else if (!route.switch_guid || !parse_route(line, &route)) {
			SOURCE_REPORT(source, SEVERITY_ERROR,
				      "expected 'Unicast lids ... guid 0xGUID' and then lines of a "
				      "LID (0x1 to 0xbfff) and a port (0 to 255)");
			break;
		} else if (route.lid && route.port != LFT_NO_ROUTE) {
			array_append(&config->file_routes, &route, sizeof(route));
			meaning = hash_add(hash_add(meaning, route.switch_guid), route.target_guid);
			meaning = hash_add(meaning, route.lid << 8 | route.port);
		}
	}
	return meaning;
}

static const char *lfts_unused(const struct config *config)
{
	return has_engine(config, "file") ? NULL : "routing_engine lacks file";
}

const struct file_format lfts_format = {
	.max_bytes = 2048 * MIB,
	.parse = parse_lfts,
	.without = "the engine file is passed over",
	.unused = lfts_unused,
};
