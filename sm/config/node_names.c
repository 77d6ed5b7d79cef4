/* node-name-map, as infiniband-diags and OpenSM read it. */
#include <string.h>

#include "sm/base/text.h"
#include "sm/config/formats.h"

#define MAX_NAME_BYTES 256

struct node_name {
	uint64_t guid;
	char *text;
};

static void free_name(void *item)
{
	struct node_name *name = item;

	g_free(name->text);
	g_free(name);
}

/* As in OpenSM, a name ends at its closing quote, or else with the line. */
static const char *name_in(const struct source *source, char *text)
{
	char *name = unquote(text);

	if (name != text || *text != '"')
		return name;
	split_at(++name, '"');
	SOURCE_REPORT(source, SEVERITY_WARNING,
		      "a name between quotes must end the line; it is taken as " QUOTED, name);
	return name;
}

static void add_name(GHashTable *names, const struct source *source, char *line)
{
	const char *word = take_word(&line), *text = NULL;
	uint64_t guid;

	if (!parse_number(word, 0, UINT64_MAX, &guid)) {
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "skipped: " QUOTED " is not a node GUID, such as 0x2c9a01", word);
	} else if (!*(text = name_in(source, line)) || strlen(text) > MAX_NAME_BYTES) {
		SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: a name must have 1 to %d bytes",
			      MAX_NAME_BYTES);
	} else if (g_hash_table_contains(names, &guid)) {
		SOURCE_REPORT(source, SEVERITY_WARNING, GUID_FORMAT " keeps its earlier name",
			      guid);
	} else {
		struct node_name *name = g_new(struct node_name, 1);

		*name = (struct node_name){ guid, text_printable(text) };
		g_hash_table_insert(names, &name->guid, name);
	}
}

static uint64_t parse(struct config *config, struct source *source)
{
	g_clear_pointer(&config->node_names, g_hash_table_unref);
	config->node_names = guid_table_new(free_name);
	for (char *line; (line = source_line(source));)
		add_name(config->node_names, source, line);
	return 0;
}

const struct file_format node_names_format = {
	.max_bytes = 16 * MIB,
	.parse = parse,
	.without = "nodes go by their descriptions",
	.only_warns = true,
};

const char *config_node_name(const struct config *config, uint64_t node_guid)
{
	const struct node_name *name = g_hash_table_lookup(config->node_names, &node_guid);

	return name ? name->text : NULL;
}
