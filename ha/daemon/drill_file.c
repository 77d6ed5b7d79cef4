#include "ha/daemon/drill_file.h"

#include "ha/daemon/json_values.h"
#include "sm/base/log.h"

#include <sys/stat.h>

#define FILE_NAME "last-drill.json"
#define FILE_SIZE_MAX (1 << 20)

LOG_EVENT(drill_not_loaded, LEVEL_WARNING, 6);
LOG_EVENT(drill_not_saved, LEVEL_WARNING, 6);

struct saving {
	struct job job;
	struct runtime *runtime;
	char *path;
	GString *text;
	GError *error;
};

json_t *drill_file_load(struct runtime *runtime, const char *state_dir)
{
	g_autofree char *path = g_build_filename(state_dir, FILE_NAME, NULL);
	struct stat status;

	if (stat(path, &status))
		return NULL;

	json_auto_t *report =
		status.st_size <= FILE_SIZE_MAX ? json_load_file(path, 0, NULL) : NULL;

	if (json_is_object(report))
		return json_incref(report);
	log_emit(runtime, &drill_not_loaded,
		 "%s is not a drill's report of at most 1 MiB; the next drill replaces it", path);
	return NULL;
}

static void write_file(struct job *job)
{
	struct saving *saving = (struct saving *)job;

	g_file_set_contents(saving->path, saving->text->str, -1, &saving->error);
}

static void finish_saving(struct job *job)
{
	g_autofree struct saving *saving = (struct saving *)job;

	if (saving->error)
		log_emit(saving->runtime, &drill_not_saved, "%s", saving->error->message);
	g_clear_error(&saving->error);
	g_string_free(saving->text, TRUE);
	g_free(saving->path);
}

void drill_file_save(struct runtime *runtime, const char *state_dir, json_t *report)
{
	struct saving *saving = g_new(struct saving, 1);

	*saving = (struct saving){ { write_file, finish_saving },
				   runtime,
				   g_build_filename(state_dir, FILE_NAME, NULL),
				   .text = json_to_text(json_incref(report)) };
	runtime_start_job(runtime, &saving->job);
}
