#include "ha/daemon/dump_file.h"

#include "ha/daemon/text_file.h"
#include "sm/config/site_files.h"
#include "sm/discovery/dump.h"

#include <errno.h>
#include <stdio.h>

struct state *dump_file_read(const char *path, const struct port **origin, char **error)
{
	g_autoptr(GPtrArray) findings = findings_new();
	g_autoptr(GString) text = g_string_new(NULL);
	struct source source = { path, .findings = findings };
	int cause = site_file_read(&(struct config_request){ .read = text_file_read }, &source,
				   DUMP_MAX_SIZE, text);

	if (cause == ENOENT)
		SOURCE_REPORT(&source, SEVERITY_ERROR, "cannot be read: %s", g_strerror(cause));
	source.rest = text->str;

	struct state *state = cause ? NULL : dump_read(&source, origin);

	if (!state) {
		*error = g_strdup(findings_first_error(findings));
		return NULL;
	}
	EACH_ITEM(const struct finding, finding, findings)
		fprintf(stderr, "%s: %s\n", severity_name(finding->severity), finding->text);
	return state;
}
