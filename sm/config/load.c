#include "sm/config/load.h"

#include <errno.h>
#include <string.h>

#include "sm/config/foreign.h"
#include "sm/config/option_line.h"
#include "sm/config/options.h"

struct loader {
	const struct config_request *request;
	struct config *config;
	GHashTable *origins; /* option name -> struct source: where it was last set */
};

/* Where the option was set, or where a finding about its default belongs. */
static struct source origin_of(const struct loader *loader, const char *name)
{
	const struct source *origin = g_hash_table_lookup(loader->origins, name);

	return origin ? *origin
		      : (struct source){ .path = name, .findings = loader->config->findings };
}

static void apply(struct loader *loader, const struct source *source, const char *name,
		  const char *value)
{
	const struct config_option *option = option_find(name);

	if (!option) {
		foreign_option_report(source, name, value);
		return;
	}

	struct source earlier = origin_of(loader, option->name);
	g_autofree char *before = option_value(option, loader->config);
	g_autofree char *error = option_set(option, loader->config, value);
	g_autofree char *after = option_value(option, loader->config);

	if (error) {
		SOURCE_REPORT(source, SEVERITY_ERROR, "%s", error);
		return;
	}
	if (earlier.line && source->line)
		SOURCE_REPORT(&earlier, SEVERITY_IGNORED, "%s: line %u wins", option->name,
			      source->line);
	else if (earlier.line)
		SOURCE_REPORT(&earlier, SEVERITY_IGNORED, "%s: %s wins", option->name,
			      source->path);
	if (source->line && earlier.line && strcmp(before, after) != 0)
		SOURCE_REPORT(source, SEVERITY_WARNING, "%s is also set on line %u; this line wins",
			      option->name, earlier.line);
	if (option->type == &option_bool && !strcmp(after, "TRUE") && strcmp(value, "TRUE") != 0)
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "%s is on, but OpenSM takes " QUOTED " for FALSE; write TRUE",
			      option->name, value);
	g_hash_table_insert(loader->origins, (char *)option->name,
			    g_memdup2(source, sizeof(*source)));
}

static void apply_line(struct loader *loader, const struct source *source, char *line)
{
	g_autofree char *name = NULL;
	const char *value = option_line_value(source, line, &name);

	if (value)
		apply(loader, source, name, value);
}

/* Returns 0, or an errno with `text` left empty. Reports every failure but ENOENT. */
static int read_text(const struct loader *loader, const struct source *file, size_t max_bytes,
		     enum severity failure, GString *text)
{
	int error = loader->request->read(loader->request->context, file->path, max_bytes, text);

	if (error == EFBIG || text->len > max_bytes) {
		SOURCE_REPORT(file, failure, "is over the limit of %zu MiB", max_bytes / MIB);
		error = EFBIG;
	} else if (error && error != ENOENT) {
		SOURCE_REPORT(file, failure, "cannot be read: %s", g_strerror(error));
	} else if (strlen(text->str) != text->len) {
		SOURCE_REPORT(file, failure, "holds NUL bytes; it must be UTF-8 text, not UTF-16");
		error = EILSEQ;
	}
	if (error)
		g_string_truncate(text, 0);
	return error;
}

static void load_options(struct loader *loader)
{
	const struct config_request *request = loader->request;
	struct source source = { .path = request->path ? request->path : CONFIG_DEFAULT_PATH,
				 .findings = loader->config->findings };
	g_autoptr(GString) text = g_string_new(NULL);

	if (read_text(loader, &source, CONFIG_MAX_MIB * MIB, SEVERITY_ERROR, text) == ENOENT &&
	    request->path)
		SOURCE_REPORT(&source, SEVERITY_ERROR, "cannot be read: %s", g_strerror(ENOENT));
	source.rest = text->str;
	for (char *line; (line = source_line(&source));)
		apply_line(loader, &source, line);

	for (size_t i = 0; i < request->override_count; i++) {
		const struct config_override *override = &request->overrides[i];
		struct source flag = { .path = override->flag, .findings = source.findings };

		apply(loader, &flag, override->option, override->value);
	}
}

static const char *why_unused(const struct loader *loader, const struct config_option *option)
{
	const struct file_format *format = option->format;

	return format && format->unused ? format->unused(loader->config) : NULL;
}

static void load_policy(const struct loader *loader, const struct config_option *option)
{
	const char *path = option_file(option, loader->config)->path;
	struct source source = { .path = path, .findings = loader->config->findings };
	const char *unused = why_unused(loader, option);
	bool is_default = !path || strcmp(path, option->initial) == 0;
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned findings_before = source.findings->len;

	if (path && unused && !is_default)
		SOURCE_REPORT(&source, SEVERITY_IGNORED, "not %s, since %s",
			      option->format->is_always_read ? "used" : "read", unused);
	if (path && (!unused || option->format->is_always_read)) {
		enum severity failure =
			option->format->is_cache ? SEVERITY_WARNING : SEVERITY_ERROR;
		int error = read_text(loader, &source, option->format->max_bytes, failure, text);

		if (error == ENOENT || (!error && text_is_blank(text->str)))
			SOURCE_REPORT(&source, is_default ? SEVERITY_IGNORED : SEVERITY_WARNING,
				      "%s, so %s", error ? "no such file" : "it holds no rule",
				      option->format->without);
	}
	source.rest = text->str;
	option_parse_file(option, loader->config, &source);
	if (text->len && source.findings->len == findings_before)
		findings_add(source.findings, SEVERITY_HONOURED, path, 0, "the whole file");
}

static void require(const struct loader *loader, bool holds, const char *option, const char *rule)
{
	struct source origin = origin_of(loader, option);

	if (!holds)
		SOURCE_REPORT(&origin, SEVERITY_ERROR, "%s %s", option, rule);
}

static void check_engines(const struct loader *loader)
{
	const struct config *config = loader->config;
	const char *const *known = option_find("routing_engine")->choices;
	struct source origin = origin_of(loader, "routing_engine");

	for (char **name = config->routing_engine; name && *name; name++) {
		char **instead = config->routing_engine;

		while (*instead && !g_strv_contains(known, *instead))
			instead++;
		if (!g_strv_contains(known, *name))
			SOURCE_REPORT(&origin, SEVERITY_UNSUPPORTED,
				      "routing_engine " QUOTED " is not supported; %s runs instead",
				      *name, *instead ? *instead : "auto");
		else if (strcmp(*name, "file") == 0 && !config->lfts_file.path)
			SOURCE_REPORT(
				&origin, SEVERITY_WARNING,
				"routing_engine file is passed over, since lfts_file is unset");
		else
			SOURCE_REPORT(&origin, SEVERITY_HONOURED, "routing_engine %s", *name);
	}
}

/* Last, since whether an option takes effect can depend on a later line. */
static void report_setting(const struct loader *loader, const struct config_option *option)
{
	const struct source *origin = g_hash_table_lookup(loader->origins, option->name);
	g_autofree char *value = option_value(option, loader->config);
	const char *unused = why_unused(loader, option);

	if (!origin)
		return;
	if (option->type == &option_engines && loader->config->routing_engine)
		check_engines(loader);
	else if (starts_with(option->name, "qos_") && !loader->config->qos)
		SOURCE_REPORT(origin, SEVERITY_IGNORED, "%s: qos is off", option->name);
	else if (unused)
		SOURCE_REPORT(origin, SEVERITY_IGNORED, "%s: %s", option->name, unused);
	else if (option->flags & OPTION_SECRET)
		SOURCE_REPORT(origin, SEVERITY_HONOURED, "%s", option->name);
	else
		SOURCE_REPORT(origin, SEVERITY_HONOURED, "%s %s", option->name, value);
}

static void check_together(const struct loader *loader)
{
	const struct config *config = loader->config;
	bool is_pair = config->ha_peer;
	struct source listen = origin_of(loader, "ha_listen");
	struct source daemon = origin_of(loader, "daemon");

	require(loader, !is_pair || config->ha_listen, "ha_peer", "needs ha_listen");
	require(loader, !is_pair || config->ha_key_file, "ha_peer", "needs ha_key_file");
	require(loader, !is_pair || g_strcmp0(config->ha_peer, config->ha_listen) != 0, "ha_peer",
		"must name the other twin, but equals ha_listen");
	require(loader, !is_pair || !config->once, "once", "cannot be used with ha_peer");
	require(loader, config->master_sm_lid % (1U << config->lmc) == 0, "master_sm_lid",
		"must be a multiple of 2 to the power of lmc");
	if (!is_pair && config->ha_listen)
		SOURCE_REPORT(&listen, SEVERITY_WARNING,
			      "ha_listen is set but ha_peer is not, so this is a single SM");
	if (config->daemon && !config->log_file)
		SOURCE_REPORT(&daemon, SEVERITY_WARNING,
			      "daemon is set but log_file is not, so the log is lost");
}

struct config *config_load(const struct config_request *request)
{
	g_autoptr(GHashTable) origins =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	struct loader loader = { request, config_new(), origins };

	load_options(&loader);
	if (loader.config->no_partition_enforcement)
		loader.config->part_enforce = ENFORCE_OFF;
	check_together(&loader);
	for (const struct config_option *option = config_options; option->name; option++)
		report_setting(&loader, option);
	findings_sort_by_line(loader.config->findings);
	for (const struct config_option *option = config_options; option->name; option++)
		if (option->format)
			load_policy(&loader, option);
	return loader.config;
}
