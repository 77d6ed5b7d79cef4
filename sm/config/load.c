#include "sm/config/load.h"

#include <errno.h>
#include <string.h>

#include "sm/config/engine_names.h"
#include "sm/config/foreign.h"
#include "sm/config/formats.h"
#include "sm/config/site_files.h"

struct loader {
	const struct config_request *request;
	struct config *config;
	struct settings *settings;
	GHashTable *in_force; /* option name -> struct setting: the last one that was valid */
	GHashTable *mended;   /* the settings whose verdict is a warning about their value */
};

/* Where the option was set, or where a finding about its default belongs. */
static struct source origin_of(const struct loader *loader, const char *name)
{
	const struct setting *setting = g_hash_table_lookup(loader->in_force, name);

	return setting ? setting->source
		       : (struct source){ .path = name, .findings = loader->config->findings };
}

/* How a finding about `from` names the place of another setting. Free it. */
static char *place_of(const struct setting *setting, const struct setting *from)
{
	const struct source *source = &setting->source;

	if (!source->line)
		return g_strdup(source->path);
	return strcmp(source->path, from->source.path) == 0
		       ? g_strdup_printf("line %u", source->line)
		       : g_strdup_printf("%s:%u", source->path, source->line);
}

static void report_overridden(const struct setting *loser, const struct setting *winner)
{
	g_autofree char *place = place_of(winner, loser);

	if (loser->source.line)
		SOURCE_REPORT(&loser->source, SEVERITY_IGNORED, "%.60s: %s wins", loser->name,
			      place);
}

/* Returns whether the option took a value, be it a mended one. */
static bool set_value(struct loader *loader, const struct config_option *option,
		      const struct setting *setting)
{
	g_autofree char *error = option_set(option, loader->config, setting->value);

	if (!error)
		return true;

	g_autofree char *instead = option->mend ? option->mend(option, setting->value) : NULL;
	g_autofree char *second = instead ? option_set(option, loader->config, instead) : NULL;

	if (!instead || second)
		return false;
	SOURCE_REPORT(&setting->source, SEVERITY_WARNING, "%s; it is taken as %.60s%s", error,
		      instead, strlen(instead) > 60 ? "..." : "");
	g_hash_table_add(loader->mended, (void *)setting);
	return true;
}

static void apply(struct loader *loader, const struct config_option *option,
		  const struct setting *setting, GPtrArray *invalid)
{
	const struct setting *earlier = g_hash_table_lookup(loader->in_force, option->name);
	const struct source *source = &setting->source;
	g_autofree char *before = option_value(option, loader->config);

	if (!set_value(loader, option, setting)) {
		g_ptr_array_add(invalid, (void *)setting);
		return;
	}

	g_autofree char *after = option_value(option, loader->config);

	if (earlier)
		report_overridden(earlier, setting);
	/* To override what it includes is what a file is for. */
	if (earlier && source->line && setting->depth >= earlier->depth &&
	    strcmp(before, after) != 0) {
		g_autofree char *place = place_of(earlier, setting);

		SOURCE_REPORT(source, SEVERITY_WARNING, "%s is also set on %s; this line wins",
			      option->name, place);
	}
	if (option->type == &option_bool && !strcmp(after, "TRUE") &&
	    strcmp(setting->value, "TRUE") != 0)
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "%s is on, but OpenSM takes " QUOTED " for FALSE; write TRUE",
			      option->name, setting->value);
	g_hash_table_insert(loader->in_force, (char *)option->name, (void *)setting);
}

/* Whether the store's LIDs make those of OpenSM's file needless. */
static bool store_wins(const struct loader *loader)
{
	const struct config_request *request = loader->request;

	return !loader->config->honor_guid2lid_file && request->has_store &&
	       request->has_store(loader->config->state_dir);
}

/* Why the option has no effect, or NULL. It can depend on any line, so ask when all are applied. */
static const char *why_unused(const struct loader *loader, const struct config_option *option)
{
	const struct config *config = loader->config;
	const struct file_format *format = option->format;

	if (starts_with(option->name, "qos_") && !config->qos)
		return "qos is off";
	if (starts_with(option->name, "ha_") && config->observe_only)
		return "an observer has no twin";
	if (same_word(option->name, "m_key_per_port") && config->m_key_per_port && !config->m_key)
		return "m_key is 0";
	if (same_word(option->name, "ha_key_file") && !config->ha_peer)
		return "ha_peer is unset";
	if (same_word(option->name, "honor_guid2lid_file"))
		return config->guid2lid_file.path ? guid2lid_format.unused(config)
						  : "guid2lid_file is unset";
	if (format == &guid2lid_format && store_wins(loader))
		return "state_dir holds a store and honor_guid2lid_file is off";
	return format && format->unused ? format->unused(config) : NULL;
}

/* A bad value in a file stops a start only if something would depend on it. */
static void report_invalid(const struct loader *loader, const struct setting *setting)
{
	const struct config_option *option = option_find(setting->name);
	const struct setting *winner =
		g_hash_table_lookup(loader->settings->winners, setting->name);
	g_autofree char *error = option_complaint(option, setting->value);
	g_autofree char *place = place_of(winner, setting);
	const char *unused = why_unused(loader, option);
	const struct source *source = &setting->source;

	if (source->line && winner != setting)
		SOURCE_REPORT(source, SEVERITY_WARNING, "%s; %s wins", error, place);
	else if (source->line && unused)
		SOURCE_REPORT(source, SEVERITY_WARNING, "%s; it is skipped, since %s", error,
			      unused);
	else if (source->line && option->flags & OPTION_LENIENT)
		SOURCE_REPORT(source, SEVERITY_WARNING, "%s; it is skipped", error);
	else
		SOURCE_REPORT(source, SEVERITY_ERROR, "%s", error);
}

static void apply_settings(struct loader *loader)
{
	g_autoptr(GPtrArray) invalid = g_ptr_array_new();

	EACH_ITEM(const struct setting, setting, loader->settings->all) {
		const struct config_option *option = option_find(setting->name);
		const struct setting *winner =
			g_hash_table_lookup(loader->settings->winners, setting->name);

		if (option)
			apply(loader, option, setting, invalid);
		else if (winner != setting)
			report_overridden(setting, winner);
		else
			foreign_option_report(&setting->source, setting->name, setting->value);
	}
	EACH_ITEM(const struct setting, setting, invalid)
		report_invalid(loader, setting);
	if (loader->config->no_partition_enforcement)
		loader->config->part_enforce = ENFORCE_OFF;
	loader->config->observe_only |= loader->config->sm_inactive;
	/* So the file that the pair will use serves an observer as it is. */
	if (loader->config->observe_only) {
		g_clear_pointer(&loader->config->ha_peer, g_free);
		g_clear_pointer(&loader->config->ha_listen, g_free);
	}
}

static bool is_wanted(const struct loader *loader, const struct config_option *option,
		      const char *path)
{
	if (option->format->cache_name)
		return g_hash_table_contains(loader->in_force, option->name) &&
		       !site_file_is_default(option, path);
	return !site_file_is_default(option, path) ||
	       (option->format == &guid2lid_format && guid2lid_is_binding(loader->config));
}

/* Returns whether the file held anything. */
static bool load_policy(const struct loader *loader, const struct config_option *option)
{
	const struct file_format *format = option->format;
	const char *path = option_file(option, loader->config)->path;
	const char *unused = why_unused(loader, option);
	struct source source = { .path = path,
				 .findings = loader->config->findings,
				 .only_warns = unused || format->only_warns };
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned findings_before = source.findings->len;
	int error = path && (!unused || format->is_always_read)
			    ? site_file_read(loader->request, &source, format->max_bytes, text)
			    : 0;
	bool is_blank = text_is_blank(text->str);

	if (path && unused && (!is_blank || is_wanted(loader, option, path)))
		SOURCE_REPORT(&source, SEVERITY_IGNORED, "not %s, since %s",
			      format->is_always_read ? "used" : "read", unused);
	else if (path && !unused && is_blank && (!error || error == ENOENT))
		SOURCE_REPORT(&source,
			      is_wanted(loader, option, path) ? SEVERITY_WARNING : SEVERITY_IGNORED,
			      "%s, so %s", error ? "no such file" : "it holds no rule",
			      format->without);
	source.rest = text->str;
	option_parse_file(option, loader->config, &source);
	((struct config_file *)option_file(option, loader->config))->is_missing = error == ENOENT;
	if (!is_blank && source.findings->len == findings_before)
		findings_add(source.findings, SEVERITY_HONOURED, path, 0, "the whole file");
	return !is_blank;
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
	const char *last_resort =
		g_strv_contains((const char *const *)config->routing_engine, NO_FALLBACK) ? "none"
											  : "auto";

	for (char **name = config->routing_engine; name && *name; name++) {
		char **instead = config->routing_engine;

		while (*instead && !g_strv_contains(known, *instead) && !engine_runs_auto(*instead))
			instead++;
		if (engine_runs_auto(*name))
			SOURCE_REPORT(
				&origin, SEVERITY_HONOURED,
				"routing_engine %s runs auto, which needs no SL for each path",
				*name);
		else if (g_str_equal(*name, NO_FALLBACK))
			SOURCE_REPORT(&origin, SEVERITY_HONOURED, "routing_engine " NO_FALLBACK);
		else if (!g_strv_contains(known, *name))
			SOURCE_REPORT(&origin, SEVERITY_UNSUPPORTED,
				      "routing_engine " QUOTED " is not supported; %s runs instead",
				      *name, *instead ? *instead : last_resort);
		else if (strcmp(*name, "file") == 0 && !config->file_routes)
			SOURCE_REPORT(&origin, SEVERITY_WARNING,
				      "routing_engine file is passed over, since lfts_file %s",
				      config->lfts_file.path ? "gives no route" : "is unset");
		else
			SOURCE_REPORT(&origin, SEVERITY_HONOURED, "routing_engine %s", *name);
	}
}

static void report_setting(const struct loader *loader, const struct config_option *option,
			   bool lacks_file)
{
	const struct setting *setting = g_hash_table_lookup(loader->in_force, option->name);

	if (!setting || g_hash_table_contains(loader->mended, setting))
		return;

	const struct source *origin = &setting->source;
	g_autofree char *value = option_value(option, loader->config);
	const char *unused = why_unused(loader, option);

	if (option->type == &option_engines && loader->config->routing_engine)
		check_engines(loader);
	else if (unused)
		SOURCE_REPORT(origin, SEVERITY_IGNORED, "%s: %s", option->name, unused);
	else if (lacks_file)
		SOURCE_REPORT(origin, SEVERITY_IGNORED, "%s: nothing was read from the file",
			      option->name);
	else if (option->flags & OPTION_SECRET)
		SOURCE_REPORT(origin, SEVERITY_HONOURED, "%s", option->name);
	else
		SOURCE_REPORT(origin, SEVERITY_HONOURED, "%s %s", option->name, value);
}

static void load_policies(const struct loader *loader)
{
	const struct config *config = loader->config;

	for (const struct config_option *option = config_options; option->name; option++)
		if (option->format)
			report_setting(loader, option,
				       !load_policy(loader, option) &&
					       option_file(option, config)->path);
	for (const struct config_option *option = config_options; option->name; option++)
		if (!option->format)
			report_setting(loader, option,
				       same_word(option->name, "honor_guid2lid_file") &&
					       config->honor_guid2lid_file &&
					       !config->imported_lids);
}

static bool is_loopback(const char *address)
{
	return g_regex_match_simple("^(localhost|127(\\.\\d{1,3}){3}|\\[::1\\]):", address, 0, 0);
}

static void check_api(const struct loader *loader)
{
	const struct config *config = loader->config;

	if (!config->api_listen)
		return;
	require(loader, config->api_users_file.path, "api_listen", "needs api_users_file");
	require(loader, !config->api_cert_file || config->api_key_file, "api_cert_file",
		"needs api_key_file");
	require(loader, !config->api_key_file || config->api_cert_file, "api_key_file",
		"needs api_cert_file");
	require(loader,
		config->api_cert_file || config->api_allow_plain_http ||
			is_loopback(config->api_listen),
		"api_listen",
		"is not on loopback, so it needs api_cert_file and api_key_file, or else "
		"api_allow_plain_http");
}

static bool drops_sm_sl(const struct config *config, enum qos_port_type type)
{
	return qos_port_tables(config, type, 1).sl2vl.vls[config->sm_sl] == QOS_VL_DROP;
}

static void check_together(const struct loader *loader)
{
	const struct config *config = loader->config;
	bool is_pair = config->ha_peer;
	struct source listen = origin_of(loader, "ha_listen");
	struct source daemon = origin_of(loader, "daemon");
	struct source per_port = origin_of(loader, "m_key_per_port");

	require(loader, !is_pair || config->ha_listen, "ha_peer", "needs ha_listen");
	require(loader, !is_pair || config->ha_key_file, "ha_peer", "needs ha_key_file");
	require(loader, !is_pair || g_strcmp0(config->ha_peer, config->ha_listen) != 0, "ha_peer",
		"must name the other twin, but equals ha_listen");
	require(loader, !is_pair || !config->once, "once", "cannot be used with ha_peer");
	require(loader, !config->observe_only || !config->once, "once",
		"cannot be used with observe_only");
	require(loader, config->master_sm_lid % (1U << config->lmc) == 0, "master_sm_lid",
		"must be a multiple of 2 to the power of lmc");
	require(loader, !drops_sm_sl(config, QOS_HOST) && !drops_sm_sl(config, QOS_SWITCH_EXTERNAL),
		"sm_sl", "is an SL that sl2vl maps to VL 15, which would drop every SA request");
	if (config->m_key_per_port && !config->m_key)
		SOURCE_REPORT(&per_port, SEVERITY_WARNING,
			      "m_key_per_port is set but m_key is 0, so no port is guarded");
	if (!is_pair && config->ha_listen)
		SOURCE_REPORT(&listen, SEVERITY_WARNING,
			      "ha_listen is set but ha_peer is not, so this is a single SM");
	if (config->daemon && !config->log_file)
		SOURCE_REPORT(&daemon, SEVERITY_WARNING,
			      "daemon is set but log_file is not, so the log is lost");
}

struct config *config_load(const struct config_request *request)
{
	g_autoptr(GHashTable) in_force = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) mended = g_hash_table_new(NULL, NULL);
	struct config *config = config_new();
	struct loader loader = { request, config, settings_read(request, config->findings),
				 in_force, mended };

	apply_settings(&loader);
	check_together(&loader);
	check_api(&loader);
	site_files_find(request, loader.settings, config);
	load_policies(&loader);
	findings_sort(config->findings);
	settings_free(loader.settings);
	return config;
}
