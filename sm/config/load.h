/* From opensm.conf's syntax, and the policy files that it names, to a configuration. */
#pragma once

#include "sm/config/config.h"

#define CONFIG_DEFAULT_PATH "/etc/opensm/opensm.conf"
#define CONFIG_RED_HAT_PATH "/etc/rdma/opensm.conf"
#define CONFIG_MAX_MIB 1
#define CONFIG_MAX_INCLUDE_DEPTH 8
#define CONFIG_MAX_INCLUDES 32

/* A setting from the command line. It wins over the file. */
struct config_override {
	const char *flag, *option, *value;
};

struct config_request {
	const char *path; /* NULL: the default or else Red Hat's, which may be missing */
	const struct config_override *overrides;
	size_t override_count;
	/* Appends a file to `text`, and may stop once past `max_bytes`. Returns 0 or an errno. */
	int (*read)(void *context, const char *path, size_t max_bytes, GString *text);
	void *context;
	const char *cache_dir; /* OSM_CACHE_DIR, or NULL */
	/* Decides only what the findings say of guid2lid. May be NULL. */
	bool (*has_store)(const char *state_dir);
};

/* Never NULL, but the result may be used only if its findings hold no error. */
struct config *config_load(const struct config_request *request);
