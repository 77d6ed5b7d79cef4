#include "sm/config/config.h"

#include <assert.h>
#include <string.h>

#include "sm/config/formats.h"
#include "sm/config/hash.h"

static void *field_of(const struct config_option *option, const struct config *config)
{
	return (char *)config + option->offset;
}

const struct config_option *option_find(const char *name)
{
	for (const struct config_option *option = config_options; option->name; option++)
		if (same_word(option->name, name))
			return option;
	return NULL;
}

char *option_valid_values(const struct config_option *option)
{
	GString *text = g_string_new(NULL);

	option->type->describe(option, text);
	return g_string_free(text, FALSE);
}

char *option_complaint(const struct config_option *option, const char *value)
{
	g_autofree char *valid = option_valid_values(option);

	if (!*value || option->flags & OPTION_SECRET)
		return g_strdup_printf("%s must be %s", option->name, valid);
	return g_strdup_printf("%s must be %s, not " QUOTED, option->name, valid, value);
}

char *option_set(const struct config_option *option, struct config *config, const char *value)
{
	return option->type->parse(option, value, field_of(option, config))
		       ? NULL
		       : option_complaint(option, value);
}

char *option_value(const struct config_option *option, const struct config *config)
{
	GString *text = g_string_new(NULL);

	option->type->print(option, field_of(option, config), text);
	return g_string_free(text, FALSE);
}

const struct config_file *option_file(const struct config_option *option,
				      const struct config *config)
{
	assert(option->format);
	return field_of(option, config);
}

void option_parse_file(const struct config_option *option, struct config *config,
		       struct source *source)
{
	struct config_file *file = field_of(option, config);
	size_t length = strlen(source->rest);

	file->has_rules = !text_is_blank(source->rest);
	g_clear_pointer(&file->content, g_bytes_unref);
	if (option->flags & OPTION_SHARED && file->has_rules &&
	    length <= CONFIG_SHARED_FILE_MIB * MIB)
		file->content = g_bytes_new(source->rest, length);
	file->meaning = option->format->parse(config, source);
}

struct config *config_new(void)
{
	struct config *config = g_new0(struct config, 1);

	config->findings = findings_new();
	for (const struct config_option *option = config_options; option->name; option++) {
		g_autofree char *error = option_set(option, config, option->initial);

		assert(!error);
	}
	for (const struct config_option *option = config_options; option->name; option++) {
		char nothing[] = "";
		struct source empty = { option->name, nothing, .findings = config->findings };

		if (option->format)
			option_parse_file(option, config, &empty);
	}
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	for (const struct config_option *option = config_options; option->name; option++) {
		if (option->format)
			g_bytes_unref(option_file(option, config)->content);
		if (option->type->clear)
			option->type->clear(field_of(option, config));
	}
	partitions_free(config->partitions);
	qos_policy_free(config->qos_policy);
	g_clear_pointer(&config->root_guids, g_array_unref);
	g_clear_pointer(&config->file_routes, g_array_unref);
	g_clear_pointer(&config->port_orders, g_array_unref);
	g_clear_pointer(&config->routing_order, g_array_unref);
	g_clear_pointer(&config->imported_lids, g_array_unref);
	g_clear_pointer(&config->imported_m_keys, g_array_unref);
	g_clear_pointer(&config->imported_neighbors, g_array_unref);
	g_clear_pointer(&config->node_names, g_hash_table_unref);
	g_clear_pointer(&config->api_users, g_ptr_array_unref);
	g_ptr_array_unref(config->findings);
	g_free(config);
}

char *config_set(struct config *config, const char *option, const char *value)
{
	const struct config_option *row = option_find(option);

	return row ? option_set(row, config, value)
		   : g_strdup_printf("there is no option " QUOTED, option);
}

char *config_set_file(struct config *config, const char *option, const char *text)
{
	const struct config_option *row = option_find(option);

	if (!row || !row->format)
		return g_strdup_printf(QUOTED " names no policy file", option);

	g_autoptr(GPtrArray) findings = findings_new();
	g_autofree char *copy = g_strdup(text);

	option_parse_file(row, config, &(struct source){ option, copy, .findings = findings });
	return g_strdup(findings_first_error(findings));
}

uint64_t option_hash(const struct config_option *option, const struct config *config)
{
	if (option->format)
		return option_file(option, config)->meaning;

	g_autofree char *value = option_value(option, config);

	return hash_add_text(0, value);
}

void config_fingerprint(const struct config *config,
			void (*visit)(void *context, const char *option, uint64_t hash),
			void *context)
{
	EACH_SHARED_OPTION(option)
		visit(context, option->name, option_hash(option, config));
}

void config_swap(struct config *a, struct config *b)
{
	struct config held = *a;

	*a = *b;
	*b = held;
}
