#include "sm/config/shared.h"

#include <string.h>

#include "sm/config/hash.h"
#include "sm/config/options.h"

enum {
	PARTITIONS_NAMED = 6
};

uint64_t config_shared_hash(const struct config *config)
{
	struct config *defaults = config_new();
	uint64_t hash = 1;

	EACH_SHARED_OPTION(option)
		if (option_differs(option, config, defaults))
			hash = hash_add(hash_add_text(hash, option->name),
					option_hash(option, config));
	config_free(defaults);
	return hash;
}

void config_overlay(struct config *view, const struct config *local, const struct config *shared)
{
	*view = *local;
	EACH_SHARED_OPTION(option)
		memcpy((char *)view + option->offset, (const char *)shared + option->offset,
		       option->size);
	view->partitions = shared->partitions;
	view->qos_policy = shared->qos_policy;
	view->root_guids = shared->root_guids;
	view->port_orders = shared->port_orders;
	view->routing_order = shared->routing_order;
	if (shared->lfts_file.content || shared->lfts_file.meaning != local->lfts_file.meaning)
		view->file_routes = shared->file_routes;
	/* Unless it is binding, each head imports its own. */
	if (shared->guid2lid_file.content)
		view->imported_lids = shared->imported_lids;
}

static void name_partitions(GString *text, const char *verb, const struct config *having,
			    const struct config *lacking)
{
	unsigned count = 0;

	EACH_ITEM(const struct partition, partition, partitions_list(having->partitions))
		if (!partitions_find(lacking->partitions, partition->pkey) &&
		    count++ < PARTITIONS_NAMED)
			g_string_append_printf(text, "%s %s (0x%04x)", count > 1 ? "," : verb,
					       partition->name, partition->pkey);
	if (count > PARTITIONS_NAMED)
		g_string_append_printf(text, " and %u more", count - PARTITIONS_NAMED);
}

static char *describe_file(const struct config_option *option, const struct config *from,
			   const struct config *to)
{
	GString *text = g_string_new(option->name);

	g_string_append(text, option_file(option, to)->has_rules ? ": other rules" : ": no rules");
	if (option_file(option, to) == &to->partition_config_file) {
		name_partitions(text, "; adds", to, from);
		name_partitions(text, "; removes", from, to);
	}
	return g_string_free(text, FALSE);
}

static char *describe_value(const struct config_option *option, const struct config *from,
			    const struct config *to)
{
	g_autofree char *before = option_value(option, from), *after = option_value(option, to);

	return option->flags & OPTION_SECRET
		       ? g_strdup_printf("%s: another key", option->name)
		       : g_strdup_printf("%s: %s to %s", option->name, before, after);
}

GPtrArray *config_describe_changes(const struct config *from, const struct config *to)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	EACH_SHARED_OPTION(option)
		if (option_differs(option, from, to))
			g_ptr_array_add(lines, option->format ? describe_file(option, from, to)
							      : describe_value(option, from, to));
	return lines;
}

const char *config_first_change(const struct config *from, const struct config *to, unsigned flag)
{
	for (const struct config_option *option = config_options; option->name; option++)
		if (option->flags & flag && option_differs(option, from, to))
			return option->name;
	return NULL;
}

const char *config_lost_file(const struct config *from, const struct config *to)
{
	EACH_SHARED_OPTION(option)
		if (option->format && option_file(option, to)->is_missing &&
		    option_file(option, from)->has_rules &&
		    !(option->format->unused && option->format->unused(to)))
			return option_file(option, to)->path;
	return NULL;
}
