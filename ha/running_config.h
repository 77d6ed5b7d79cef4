/*
 * The configuration that a twin runs: this head's own options, and for the shared ones the version
 * in the state. The head's files stand in for that only while the state has none, or when they have
 * been asked for and no twin is master to make a version of them.
 */
#pragma once

#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/model/state.h"

struct config_id {
	uint32_t version; /* zero for files that are no version yet */
	uint64_t digest;  /* config_shared_hash */
};

static inline bool config_ids_equal(struct config_id a, struct config_id b)
{
	return a.version == b.version && a.digest == b.digest;
}

/* The files are borrowed. It calls back after each later change of the view. */
struct running_config *running_config_new(struct runtime *runtime, const struct config *files,
					  const struct state *state, void (*changed)(void *context),
					  void *context);
void running_config_free(struct running_config *running);

/* The pointer stays, and what it points to changes. */
const struct config *running_config_view(const struct running_config *running);
struct config_id running_config_id(const struct running_config *running);

const struct config *running_config_files(const struct running_config *running);
uint64_t running_config_files_digest(const struct running_config *running);
/* What the files would change, on one line, or NULL. */
const char *running_config_files_difference(const struct running_config *running);
void running_config_files_changed(struct running_config *running);
/* Whether the files are to stand in for the state's version. */
void running_config_prefer_files(struct running_config *running, bool prefers_files);

/* For a twin that is not master: comes to run what it should, now or a little later. */
void running_config_follow(struct running_config *running, const struct state *state);
/* The same at once, however long that takes. */
void running_config_catch_up(struct running_config *running, const struct state *state);
/* For a master, whose version has been committed. Takes `shared`. */
void running_config_install(struct running_config *running, struct config *shared,
			    struct config_id id);
