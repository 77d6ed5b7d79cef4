#include "sm/config/m_key_files.h"

#include <stdlib.h>

#include "sm/config/formats.h"

/* Of either file. In guid2mkey, the number is zero. */
struct entry {
	struct cable_end port;
	uint64_t value; /* a key, or the far port's GUID */
	unsigned line;
};

static int compare_ports(const void *a, const void *b)
{
	const struct cable_end *left = a, *right = b;

	if (left->guid != right->guid)
		return left->guid < right->guid ? -1 : 1;
	return left->number - right->number;
}

static uint64_t find(const GArray *entries, struct cable_end port)
{
	const struct entry *entry =
		entries ? bsearch(&port, entries->data, entries->len, sizeof *entry, compare_ports)
			: NULL;

	return entry ? entry->value : 0;
}

uint64_t guid2mkey_find(const struct config *config, uint64_t port_guid)
{
	return find(config->imported_m_keys, (struct cable_end){ port_guid, 0 });
}

uint64_t neighbors_find(const struct config *config, struct cable_end near)
{
	return find(config->imported_neighbors, near);
}

void neighbors_print(struct cable_end near, struct cable_end far, GString *out)
{
	/* OpenSM needs the blank line to see that the entry has ended. */
	g_string_append_printf(out, GUID_FORMAT ":%u " GUID_FORMAT ":%u\n\n", near.guid,
			       near.number, far.guid, far.number);
}

static bool parse_key(char *line, struct entry *entry)
{
	return parse_number(take_word(&line), 1, UINT64_MAX, &entry->port.guid) &&
	       parse_number(line, 0, UINT64_MAX, &entry->value);
}

static bool parse_end(char *word, struct cable_end *end)
{
	const char *digits = split_at(word, ':');
	uint64_t number;

	if (!digits || !parse_number(word, 1, UINT64_MAX, &end->guid) ||
	    !parse_number(digits, 0, UINT8_MAX, &number))
		return false;
	end->number = number;
	return true;
}

static bool parse_cable(char *line, struct entry *entry)
{
	struct cable_end far;

	if (!parse_end(take_word(&line), &entry->port) || !parse_end(line, &far))
		return false;
	entry->value = far.guid;
	return true;
}

/* As in OpenSM, a port's first line stands. The sort is stable. */
static void drop_repeats(GArray *entries, struct source *source)
{
	struct entry *all = (struct entry *)entries->data;
	unsigned kept = 1;

	g_array_sort(entries, compare_ports);
	for (unsigned i = 1; i < entries->len; i++) {
		source->line = all[i].line;
		if (compare_ports(&all[i], &all[kept - 1]))
			all[kept++] = all[i];
		else
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      "skipped: an earlier line has this port");
	}
	g_array_set_size(entries, kept);
}

/* No finding quotes a line, since either option may name the file of keys. */
static void parse(GArray **entries, struct source *source,
		  bool (*parse_line)(char *line, struct entry *entry), const char *form)
{
	g_clear_pointer(entries, g_array_unref);
	for (char *line; (line = source_line(source));) {
		struct entry entry = { .line = source->line };

		if (parse_line(line, &entry))
			array_append(entries, &entry, sizeof entry);
		else
			SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: it must be %s", form);
	}
	if (*entries)
		drop_repeats(*entries, source);
}

/* The files only tell what the fabric holds, so the twins have no meaning to compare. */

static uint64_t parse_guid2mkey(struct config *config, struct source *source)
{
	parse(&config->imported_m_keys, source, parse_key, "a port GUID and a key");
	return 0;
}

static uint64_t parse_neighbors(struct config *config, struct source *source)
{
	parse(&config->imported_neighbors, source, parse_cable, "GUID:PORT GUID:PORT");
	return 0;
}

const struct file_format guid2mkey_format = {
	.max_bytes = 16 * MIB,
	.parse = parse_guid2mkey,
	.without = "no M_Keys are imported",
	.only_warns = true,
	.cache_name = "guid2mkey",
};

const struct file_format neighbors_format = {
	.max_bytes = 32 * MIB,
	.parse = parse_neighbors,
	.without = "no cabling is imported",
	.only_warns = true,
	.cache_name = "neighbors",
};
