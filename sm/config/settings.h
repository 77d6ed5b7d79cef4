/* The lines of the options file and of those that it includes, in order, and then the flags. */
#pragma once

#include "sm/config/load.h"
#include "sm/config/source.h"

struct setting {
	struct source source; /* its line is zero for a flag */
	unsigned depth;	      /* how many includes lead to it */
	const char *name, *value;
};

struct settings {
	GPtrArray *all;	     /* struct setting */
	GHashTable *winners; /* by name: the last */
	GPtrArray *files;    /* the paths of the options files that were read */
	bool has_include;
	GStringChunk *strings;
};

struct settings *settings_read(const struct config_request *request, GPtrArray *findings);
void settings_free(struct settings *settings);
