#include "sm/config/guid2lid.h"

#include <stdlib.h>
#include <string.h>

#include "sm/config/formats.h"
#include "sm/config/hash.h"
#include "sm/mad/mad.h"

bool guid2lid_is_binding(const struct config *config)
{
	return config->honor_guid2lid_file && !config->reassign_lids;
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t wanted = *(const uint64_t *)key,
		 guid = ((const struct lid_range *)item)->port_guid;

	return (wanted > guid) - (wanted < guid);
}

const struct lid_range *guid2lid_find(const struct config *config, uint64_t port_guid)
{
	const GArray *ranges = config->imported_lids;

	return ranges ? bsearch(&port_guid, ranges->data, ranges->len, sizeof(struct lid_range),
				compare_to_range)
		      : NULL;
}

bool lid_range_fits(const struct lid_range *range, unsigned lmc)
{
	return range->first % (1U << lmc) == 0 && range->last - range->first + 1 >= 1 << lmc;
}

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

/* An entry with one LID may be a switch's. */
static void check_use(const struct config *config, const struct source *source,
		      const struct lid_range *range)
{
	unsigned lmc = config->lmc;

	if (range->first != range->last && !lid_range_fits(range, lmc))
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "skipped: with lmc %u a host needs %u LIDs, from a multiple of that",
			      lmc, 1U << lmc);
	else if (config->master_sm_lid &&
		 (unsigned)range->first >> lmc == config->master_sm_lid >> lmc)
		SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: master_sm_lid takes this LID");
}

static uint64_t parse(struct config *config, struct source *source)
{
	g_autoptr(GTree) by_guid = guid_tree_new(g_free);
	g_autofree bool *taken = g_new0(bool, LID_UNICAST_MAX + 1);
	uint64_t meaning = 0;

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

			check_use(config, source, kept);
			g_tree_insert(by_guid, &kept->port_guid, kept);
		}
	}
	g_clear_pointer(&config->imported_lids, g_array_unref);
	EACH_VALUE(struct lid_range, range, by_guid) {
		array_append(&config->imported_lids, range, sizeof(*range));
		meaning = hash_add(hash_add(meaning, range->port_guid),
				   (uint64_t)range->first << 16 | range->last);
	}
	return guid2lid_is_binding(config) ? meaning : 0;
}

static const char *unused(const struct config *config)
{
	return config->reassign_lids ? "reassign_lids is on" : NULL;
}

const struct file_format guid2lid_format = {
	.max_bytes = 16 * MIB,
	.parse = parse,
	.without = "no LIDs are imported",
	.unused = unused,
	.is_always_read = true,
	.only_warns = true,
};
