#include "sm/config/guid2lid.h"

#include <string.h>

#include "sm/config/formats.h"
#include "sm/mad/mad.h"

void guid2lid_print(const struct lid_range *range, GString *out)
{
	/* OpenSM needs the blank line to see that the entry has ended. */
	g_string_append_printf(out, GUID_FORMAT " 0x%04x 0x%04x\n\n", range->port_guid,
			       range->first, range->last);
}

static bool parse_range(char *line, struct lid_range *range)
{
	uint64_t first, last;

	if (!parse_number(take_word(&line), 1, UINT64_MAX, &range->port_guid) ||
	    !parse_number(take_word(&line), 1, LID_UNICAST_MAX, &first) ||
	    !parse_number(line, first, MIN(first + 127, LID_UNICAST_MAX), &last))
		return false;
	range->first = first;
	range->last = last;
	return true;
}

static bool claim(bool *taken, const struct lid_range *range)
{
	size_t count = range->last - range->first + 1;

	if (memchr(taken + range->first, true, count))
		return false;
	memset(taken + range->first, true, count);
	return true;
}

static uint64_t parse(struct config *config, struct source *source)
{
	g_autoptr(GTree) by_guid = guid_tree_new(g_free);
	g_autofree bool *taken = g_new0(bool, LID_UNICAST_MAX + 1);

	for (char *line; (line = source_line(source));) {
		struct lid_range range;

		if (!parse_range(line, &range)) {
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      "skipped: it must be a port GUID, a first and a last LID");
		} else if (g_tree_lookup(by_guid, &range.port_guid) || !claim(taken, &range)) {
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      "skipped: an earlier line has this GUID or one of its LIDs");
		} else {
			struct lid_range *kept = g_memdup2(&range, sizeof(range));

			g_tree_insert(by_guid, &kept->port_guid, kept);
		}
	}
	g_clear_pointer(&config->imported_lids, g_array_unref);
	EACH_VALUE(struct lid_range, range, by_guid)
		array_append(&config->imported_lids, range, sizeof(*range));
	return 0;
}

const struct file_format guid2lid_format = {
	.max_bytes = 16 * MIB,
	.parse = parse,
	.without = "no LIDs are imported",
	.is_cache = true,
};
