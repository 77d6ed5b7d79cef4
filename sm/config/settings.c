#include "sm/config/settings.h"

#include <errno.h>
#include <string.h>

#include "sm/config/option_line.h"
#include "sm/config/options.h"
#include "sm/config/site_files.h"

struct open_file {
	struct source source;
	GString *text;
};

struct reader {
	const struct config_request *request;
	struct settings *settings;
	GPtrArray *findings;
	struct open_file open[1 + CONFIG_MAX_INCLUDE_DEPTH]; /* each includes the next */
	unsigned open_count, include_count;
};

static void add(struct settings *settings, const struct source *source, unsigned depth,
		const char *name, const char *value)
{
	struct setting *setting = g_new(struct setting, 1);

	*setting = (struct setting){ *source, depth, g_string_chunk_insert(settings->strings, name),
				     g_string_chunk_insert(settings->strings, value) };
	setting->source.rest = NULL;
	g_ptr_array_add(settings->all, setting);
	g_hash_table_insert(settings->winners, (char *)setting->name, setting);
}

/* Returns as site_file_read does. */
static int open_file(struct reader *reader, const char *path)
{
	struct source source = { .path = g_string_chunk_insert(reader->settings->strings, path),
				 .findings = reader->findings };
	g_autoptr(GString) text = g_string_new(NULL);
	int error = site_file_read(reader->request, &source, CONFIG_MAX_MIB * MIB, text);

	if (error)
		return error;
	source.rest = text->str;
	reader->open[reader->open_count++] = (struct open_file){ source, g_steal_pointer(&text) };
	g_ptr_array_add(reader->settings->files, (char *)source.path);
	return 0;
}

static char *path_beside(const char *file, const char *path)
{
	g_autofree char *folder = g_path_get_dirname(file);

	return g_path_is_absolute(path) || strcmp(folder, ".") == 0
		       ? g_strdup(path)
		       : g_build_filename(folder, path, NULL);
}

/* A cycle that spells a file in ever new ways ends at the limit on depth. */
static bool is_open(const struct reader *reader, const char *path)
{
	for (unsigned i = 0; i < reader->open_count; i++)
		if (strcmp(reader->open[i].source.path, path) == 0)
			return true;
	return false;
}

static void include(struct reader *reader, const struct source *line, const char *value)
{
	g_autofree char *path = path_beside(line->path, value);
	int error;

	reader->settings->has_include = true;
	if (same_word(value, UNSET))
		SOURCE_REPORT(line, SEVERITY_IGNORED, "include: it names no file");
	else if (!*value || strlen(value) > MAX_PATH_BYTES)
		SOURCE_REPORT(line, SEVERITY_ERROR, "include needs a path of up to %d bytes",
			      MAX_PATH_BYTES);
	else if (is_open(reader, path))
		SOURCE_REPORT(line, SEVERITY_ERROR, "include makes a cycle: %s leads here", path);
	else if (reader->open_count == G_N_ELEMENTS(reader->open))
		SOURCE_REPORT(line, SEVERITY_ERROR,
			      "includes may nest %d deep; look for a cycle through %s",
			      CONFIG_MAX_INCLUDE_DEPTH, path);
	else if (++reader->include_count > CONFIG_MAX_INCLUDES)
		SOURCE_REPORT(line, SEVERITY_ERROR, "there may be up to %d includes in all",
			      CONFIG_MAX_INCLUDES);
	else if ((error = open_file(reader, path)) == ENOENT)
		SOURCE_REPORT(line, SEVERITY_ERROR, "include %s: %s", path, g_strerror(error));
	else if (!error && text_is_blank(reader->open[reader->open_count - 1].source.rest))
		SOURCE_REPORT(line, SEVERITY_WARNING, "include %s: it sets no option", path);
	else if (!error)
		SOURCE_REPORT(line, SEVERITY_HONOURED, "include %s", path);
}

static void read_line(struct reader *reader)
{
	struct open_file *file = &reader->open[reader->open_count - 1];
	char *line = source_line(&file->source);
	g_autofree char *name = NULL;
	const char *value = line ? option_line_value(&file->source, line, &name) : NULL;

	if (!line) {
		g_string_free(file->text, TRUE);
		reader->open_count--;
	} else if (value && strcmp(name, INCLUDE) == 0) {
		include(reader, &file->source, value);
	} else if (value) {
		add(reader->settings, &file->source, reader->open_count - 1, name, value);
	}
}

static void open_first(struct reader *reader)
{
	const char *path = reader->request->path;

	if (!path) {
		if (open_file(reader, CONFIG_DEFAULT_PATH) == ENOENT)
			open_file(reader, CONFIG_RED_HAT_PATH);
	} else if (open_file(reader, path) == ENOENT) {
		findings_add(reader->findings, SEVERITY_ERROR, path, 0, "cannot be read: %s",
			     g_strerror(ENOENT));
	}
}

struct settings *settings_read(const struct config_request *request, GPtrArray *findings)
{
	struct settings *settings = g_new(struct settings, 1);
	struct reader reader = { request, settings, .findings = findings };

	*settings = (struct settings){ .all = g_ptr_array_new_with_free_func(g_free),
				       .winners = g_hash_table_new(g_str_hash, g_str_equal),
				       .files = g_ptr_array_new(),
				       .strings = g_string_chunk_new(KIB) };
	open_first(&reader);
	while (reader.open_count)
		read_line(&reader);
	for (size_t i = 0; i < request->override_count; i++) {
		const struct config_override *override = &request->overrides[i];

		add(settings, &(struct source){ .path = override->flag, .findings = findings }, 0,
		    override->option, override->value);
	}
	return settings;
}

void settings_free(struct settings *settings)
{
	g_ptr_array_unref(settings->all);
	g_hash_table_unref(settings->winners);
	g_ptr_array_unref(settings->files);
	g_string_chunk_free(settings->strings);
	g_free(settings);
}
