#include "ha/running_config.h"

#include "ha/config_version.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/config/shared.h"
#include "sm/model/config_chunks.h"

LOG_EVENT(config_in_force, LEVEL_INFO, 60);
LOG_EVENT(config_changed, LEVEL_INFO, 240);
ALARM(config_unreadable, ALARM_PAIR,
      "This twin goes on with what it had. Upgrade it, or reload on the master.");

struct running_config {
	struct runtime *runtime;
	void (*changed)(void *context);
	void *context;

	const struct config *files;
	uint64_t files_digest;
	char *files_difference;
	bool prefers_files;

	struct config view, *shared;
	struct config_id id;
	struct config_id wanted; /* that, or one that is being loaded or cannot be */
	struct config_loading *loading;
};

static void renew_view(struct running_config *running)
{
	g_autoptr(GPtrArray) lines = config_describe_changes(running->shared, running->files);

	config_overlay(&running->view, running->files, running->shared);
	g_ptr_array_add(lines, NULL);
	g_free(running->files_difference);
	running->files_difference = lines->len > 1 ? g_strjoinv("; ", (char **)lines->pdata) : NULL;
	if (running->changed)
		running->changed(running->context);
}

static void log_changes(const struct running_config *running, const struct config *shared,
			struct config_id id)
{
	g_autoptr(GPtrArray) lines = config_describe_changes(running->shared, shared);

	if (id.version)
		log_emit(running->runtime, &config_in_force,
			 "version %" PRIu32 " of the shared configuration is in force", id.version);
	EACH_ITEM(const char, line, lines)
		log_emit(running->runtime, &config_changed, "%s", line);
}

void running_config_install(struct running_config *running, struct config *shared,
			    struct config_id id)
{
	struct config *former = running->shared;

	config_loading_cancel(&running->loading);
	log_changes(running, shared, id);
	alarm_clear(running->runtime, &config_unreadable);
	running->shared = shared;
	running->id = running->wanted = id;
	renew_view(running);
	config_free(former);
}

static void on_loaded(void *context, struct config *shared)
{
	struct running_config *running = context;

	if (shared)
		running_config_install(running, shared, running->wanted);
	else
		alarm_raise(running->runtime, &config_unreadable,
			    "version %" PRIu32 " of the shared configuration cannot be read",
			    running->wanted.version);
}

/* Returns the bytes to load, unless `present` is what should run. */
static GBytes *want_latest(struct running_config *running, const struct state *state,
			   struct config_id present)
{
	const struct config_record *version = state_config_version(state, UINT32_MAX);

	if (version && running->prefers_files && version->digest != running->files_digest)
		version = NULL;
	running->wanted = version ? (struct config_id){ version->version, version->digest }
				  : (struct config_id){ 0, running->files_digest };
	if (config_ids_equal(running->wanted, present))
		return NULL;
	config_loading_cancel(&running->loading);
	return version ? state_config_bytes(state, version) : config_version_encode(running->files);
}

void running_config_follow(struct running_config *running, const struct state *state)
{
	g_autoptr(GBytes) bytes = want_latest(running, state, running->wanted);

	if (bytes)
		config_version_load(running->runtime, bytes, &running->loading, on_loaded, running);
}

void running_config_catch_up(struct running_config *running, const struct state *state)
{
	g_autoptr(GBytes) bytes = want_latest(running, state, running->id);

	config_loading_cancel(&running->loading);
	if (bytes)
		on_loaded(running, config_version_decode(bytes));
}

struct running_config *running_config_new(struct runtime *runtime, const struct config *files,
					  const struct state *state, void (*changed)(void *context),
					  void *context)
{
	struct running_config *running = g_new(struct running_config, 1);
	const struct config_record *version = state_config_version(state, UINT32_MAX);
	g_autoptr(GBytes) own = config_version_encode(files);
	g_autoptr(GBytes) stored = version ? state_config_bytes(state, version) : NULL;

	*running = (struct running_config){ runtime, .context = context, files,
					    config_shared_hash(files) };
	running->shared = stored ? config_version_decode(stored) : NULL;
	running->id = running->shared ? (struct config_id){ version->version, version->digest }
				      : (struct config_id){ 0, running->files_digest };
	running->wanted = running->id;
	if (!running->shared)
		running->shared = config_version_decode(own);
	renew_view(running);
	running->changed = changed;
	return running;
}

void running_config_free(struct running_config *running)
{
	config_loading_cancel(&running->loading);
	config_free(running->shared);
	g_free(running->files_difference);
	g_free(running);
}

const struct config *running_config_view(const struct running_config *running)
{
	return &running->view;
}

struct config_id running_config_id(const struct running_config *running)
{
	return running->id;
}

const struct config *running_config_files(const struct running_config *running)
{
	return running->files;
}

uint64_t running_config_files_digest(const struct running_config *running)
{
	return running->files_digest;
}

const char *running_config_files_difference(const struct running_config *running)
{
	return running->files_difference;
}

void running_config_files_changed(struct running_config *running)
{
	running->files_digest = config_shared_hash(running->files);
	renew_view(running);
}

void running_config_prefer_files(struct running_config *running, bool prefers_files)
{
	running->prefers_files = prefers_files;
}
