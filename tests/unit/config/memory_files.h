/* Loads a configuration from files that exist only in memory. */
#pragma once

#include "sm/config/load.h"
#include "tests/unit/cmocka_all.h"

typedef struct config AutoConfig;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AutoConfig, config_free)

struct memory_file {
	const char *path, *text;
	size_t length; /* zero: up to the NUL */
	int error;
};

/* The files end with one that has no path. The first holds the options. */
struct config *load_files(const struct memory_file *files);
/* The request gets the files for its reader. */
struct config *load_request(struct config_request request, const struct memory_file *files);
/* The file "conf", and a file "policy" that `option` names, if that is not NULL. */
struct config *load_policy(const char *options, const char *option, const char *policy);
/* The same, and there must be no error. */
struct config *load_valid(const char *options, const char *option, const char *policy);

/* Each fails the test unless a finding of that severity holds the text. */
void assert_finding(const struct config *config, enum severity severity, const char *text);
void assert_refused(const char *options, const char *option, const char *policy, const char *text);

/* The shared options that differ, separated by spaces. Free it. */
char *differences(const struct config *a, const struct config *b);
/* Whether the twins would agree, given these two versions of one policy file. */
bool mean_the_same(const char *options, const char *option, const char *a, const char *b);
