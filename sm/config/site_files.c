#include "sm/config/site_files.h"

#include <errno.h>
#include <string.h>

#define USUAL_FOLDER "/etc/opensm/"
#define RED_HAT_FOLDER "/etc/rdma/"
#define UNIT_PATH "/etc/twinsm/twinsm.conf"

int site_file_read(const struct config_request *request, const struct source *file,
		   size_t max_bytes, GString *text)
{
	int error = request->read(request->context, file->path, max_bytes, text);

	if (error == EFBIG || text->len > max_bytes) {
		SOURCE_REPORT(file, SEVERITY_ERROR, "is over the limit of %zu MiB",
			      max_bytes / MIB);
		error = EFBIG;
	} else if (error && error != ENOENT) {
		SOURCE_REPORT(file, SEVERITY_ERROR, "cannot be read: %s", g_strerror(error));
	} else if (strlen(text->str) != text->len) {
		SOURCE_REPORT(file, SEVERITY_ERROR,
			      "holds NUL bytes; it must be UTF-8 text, not UTF-16");
		error = EILSEQ;
	}
	if (error)
		g_string_truncate(text, 0);
	return error;
}

/* A file that cannot be read may hold anything. */
static bool holds_anything(const struct config_request *request, const char *path)
{
	g_autoptr(GString) text = g_string_new(NULL);
	int error = request->read(request->context, path, CONFIG_MAX_MIB * MIB, text);

	return error ? error != ENOENT : !text_is_blank(text->str);
}

static char *red_hat_path(const struct config_option *option)
{
	return g_str_has_prefix(option->initial, USUAL_FOLDER)
		       ? g_strconcat(RED_HAT_FOLDER, option->initial + strlen(USUAL_FOLDER), NULL)
		       : NULL;
}

bool site_file_is_default(const struct config_option *option, const char *path)
{
	g_autofree char *red_hat = red_hat_path(option);

	return strcmp(path, option->initial) == 0 || g_strcmp0(path, red_hat) == 0;
}

static bool has_read(const struct settings *settings, const char *prefix)
{
	EACH_ITEM(const char, path, settings->files)
		if (g_str_has_prefix(path, prefix))
			return true;
	return false;
}

static void set_path(const struct config_option *option, struct config *config, const char *path)
{
	g_autofree char *error = option_set(option, config, path);

	if (error)
		findings_add(config->findings, SEVERITY_ERROR, option->name, 0, "%s", error);
}

/*
 * Red Hat's package leaves a partitions.conf behind. It counts only where the options are Red Hat's
 * too, or where nothing was named at all: a file of twinsm's own must not pick up a policy unasked.
 */
static void find_policy(const struct config_request *request, const struct settings *settings,
			const struct config_option *option, struct config *config)
{
	g_autofree char *red_hat = red_hat_path(option);
	const char *path = option_file(option, config)->path, *usual = option->initial;

	if (!red_hat || !path || !site_file_is_default(option, path) ||
	    (option->format->unused && option->format->unused(config)))
		return;

	bool is_named = g_hash_table_contains(settings->winners, option->name);
	bool has_usual = holds_anything(request, usual);
	bool has_red_hat = holds_anything(request, red_hat);
	bool takes_red_hat = strcmp(path, red_hat) == 0;

	if (!is_named && has_red_hat &&
	    (has_read(settings, RED_HAT_FOLDER) || (!request->path && !has_usual))) {
		set_path(option, config, red_hat);
		takes_red_hat = true;
	}
	if ((takes_red_hat ? has_usual : has_red_hat) && !(is_named && has_usual && has_red_hat))
		findings_add(config->findings, SEVERITY_WARNING, takes_red_hat ? usual : red_hat, 0,
			     "not read, since %s is %s; set that option to the file that counts",
			     option->name, takes_red_hat ? red_hat : usual);
}

static void find_cache(const struct config_request *request, const struct settings *settings,
		       struct config *config)
{
	const struct config_option *option = option_find("guid2lid_file");

	if (!request->cache_dir || !*request->cache_dir ||
	    g_hash_table_contains(settings->winners, option->name))
		return;

	g_autofree char *path = g_build_filename(request->cache_dir, "guid2lid", NULL);

	set_path(option, config, path);
}

static void find_beside_guid2lid(const struct settings *settings,
				 const struct config_option *option, struct config *config)
{
	const char *guid2lid = config->guid2lid_file.path;

	if (g_hash_table_contains(settings->winners, option->name))
		return;

	g_autofree char *folder = guid2lid ? g_path_get_dirname(guid2lid) : NULL;
	g_autofree char *path =
		folder ? g_build_filename(folder, option->format->cache_name, NULL) : NULL;

	set_path(option, config, path ? path : UNSET);
}

/* Whoever names another file, or includes one, has chosen. */
static void name_unread_options(const struct config_request *request,
				const struct settings *settings, GPtrArray *findings)
{
	static const char *const paths[] = { CONFIG_DEFAULT_PATH, CONFIG_RED_HAT_PATH };

	if (settings->has_include || (request->path && strcmp(request->path, UNIT_PATH) != 0))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		if (!has_read(settings, paths[i]) && holds_anything(request, paths[i]))
			findings_add(findings, SEVERITY_WARNING, paths[i], 0,
				     "not read; put 'include %s' at the top of %s, or "
				     "'include " UNSET "' if it does not count",
				     paths[i], request->path ? request->path : CONFIG_DEFAULT_PATH);
}

void site_files_find(const struct config_request *request, const struct settings *settings,
		     struct config *config)
{
	name_unread_options(request, settings, config->findings);
	find_cache(request, settings, config);
	for (const struct config_option *option = config_options; option->name; option++)
		if (option->format && option->format->cache_name)
			find_beside_guid2lid(settings, option, config);
		else if (option->format)
			find_policy(request, settings, option, config);
}
