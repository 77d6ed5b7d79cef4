/* The files that steer routing. */
#include <string.h>

#include "sm/base/port_mask.h"
#include "sm/config/formats.h"
#include "sm/config/hash.h"
#include "sm/mad/attributes.h"

/* The GUID that begins a line, or zero if it is none or has been `seen`. */
static uint64_t take_new_guid(struct source *source, char **line, GHashTable *seen)
{
	const char *word = take_word(line);
	uint64_t guid;

	if (!parse_number(word, 0, UINT64_MAX, &guid)) {
		SOURCE_REPORT(source, SEVERITY_ERROR, QUOTED " is not a GUID, such as 0x2c9a01",
			      word);
		return 0;
	}
	if (!guid) {
		SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: nothing has GUID 0");
		return 0;
	}
	if (!g_hash_table_add(seen, g_memdup2(&guid, sizeof(guid)))) {
		SOURCE_REPORT(source, SEVERITY_IGNORED, "skipped: an earlier line has this GUID");
		return 0;
	}
	source_check_guid(source, word);
	return guid;
}

/* A name may follow each. */
static void parse_guids(GArray **guids, struct source *source)
{
	g_autoptr(GHashTable) seen = guid_table_new(g_free);

	g_clear_pointer(guids, g_array_unref);
	for (char *line; (line = source_line(source));) {
		uint64_t guid = take_new_guid(source, &line, seen);

		if (guid)
			array_append(guids, &guid, sizeof(guid));
	}
}

static uint64_t parse_roots(struct config *config, struct source *source)
{
	uint64_t meaning = 0; /* a sum, since order means nothing */

	parse_guids(&config->root_guids, source);
	for (unsigned i = 0; config->root_guids && i < config->root_guids->len; i++)
		meaning += hash_add(0, g_array_index(config->root_guids, uint64_t, i));
	return meaning;
}

static uint64_t parse_routing_order(struct config *config, struct source *source)
{
	uint64_t meaning = 0;

	parse_guids(&config->routing_order, source);
	for (unsigned i = 0; config->routing_order && i < config->routing_order->len; i++)
		meaning = hash_add(meaning, g_array_index(config->routing_order, uint64_t, i));
	return meaning;
}

const struct file_format routing_order_format = {
	.max_bytes = 16 * MIB,
	.parse = parse_routing_order,
	.without = "hosts are routed by leaf and port",
	.only_warns = true,
};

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

/* Returns a hash of them, or zero if the line is skipped. */
static uint64_t parse_ports(struct config *config, struct source *source, char *line, uint64_t guid)
{
	struct port_order ports[UINT8_MAX];
	struct port_mask listed = { 0 };
	uint64_t meaning = 0, port;
	unsigned count = 0;

	while (*line) {
		const char *word = take_word(&line);

		if (!parse_number(word, 1, LFT_NO_ROUTE - 1, &port) ||
		    port_mask_has(&listed, port)) {
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      "skipped: " QUOTED
				      " is not a port from 1 to 254 that the line names once",
				      word);
			return 0;
		}
		port_mask_set(&listed, port, true);
		ports[count] = (struct port_order){ guid, port, count };
		count++;
	}
	for (unsigned i = 0; i < count; i++) {
		array_append(&config->port_orders, &ports[i], sizeof ports[i]);
		meaning = hash_add(hash_add(meaning, guid), ports[i].port);
	}
	return meaning;
}

static uint64_t parse_port_orders(struct config *config, struct source *source)
{
	g_autoptr(GHashTable) seen = guid_table_new(g_free);
	uint64_t meaning = 0;

	g_clear_pointer(&config->port_orders, g_array_unref);
	for (char *line; (line = source_line(source));) {
		uint64_t guid = take_new_guid(source, &line, seen);

		if (guid)
			meaning += parse_ports(config, source, line, guid);
	}
	return meaning;
}

static const char *port_orders_unused(const struct config *config)
{
	return has_engine(config, "dor") ? NULL : "routing_engine lacks dor";
}

const struct file_format port_order_format = {
	.max_bytes = 16 * MIB,
	.parse = parse_port_orders,
	.without = "ports are taken by number",
	.unused = port_orders_unused,
	.only_warns = true,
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
