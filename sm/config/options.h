/* The table of options. One row drives parsing, the default, reloads, the twins' check and docs. */
#pragma once

#include "sm/config/config.h"
#include "sm/config/source.h"

#define UNSET "(null)"
#define INCLUDE "include"
#define MAX_PATH_BYTES 4095

struct config_option;

struct option_type {
	/* Leaves the field alone if the text is no valid value. */
	bool (*parse)(const struct config_option *option, const char *text, void *field);
	/* Equal values print alike, and parse takes what print gives. */
	void (*print)(const struct config_option *option, const void *field, GString *out);
	/* The valid values, to follow "must be". */
	void (*describe)(const struct config_option *option, GString *out);
	void (*clear)(void *field); /* NULL if the field owns nothing */
};

/* A kind of policy file. */
struct file_format {
	size_t max_bytes;
	/* Replaces what the config held, and returns its meaning. A missing file reads as empty. */
	uint64_t (*parse)(struct config *config, struct source *source);
	const char *without; /* what follows from a missing file */
	/* Why the file has no effect, or NULL. May itself be NULL. */
	const char *(*unused)(const struct config *config);
	bool is_always_read;	/* even while unused, since the twins compare its meaning */
	bool only_warns;	/* a line with a fault can be skipped, so none stops a start */
	const char *cache_name; /* unless it is named, it is this file beside guid2lid_file */
};

enum option_flag {
	OPTION_RESTART = 1, /* a reload may not change it */
	OPTION_SHARED = 2,  /* the twins must agree on it */
	OPTION_SECRET = 4,  /* its value is never shown */
	OPTION_LENIENT = 8, /* little depends on it, so a line with a bad value is skipped */
	OPTION_HEX = 16,
	OPTION_UPGRADED =
		32, /* a change of it is refused while the other twin lacks FEATURES_POLICY */
	OPTION_DISRUPTIVE = 64, /* a change of it gives hosts new addresses, and so needs --force */
};

struct config_option {
	const char *name;
	const struct option_type *type;
	size_t offset, size;
	const char *initial;
	unsigned flags;
	const char *help;
	uint64_t min, max;
	const char *const *choices; /* by value, up to a NULL */
	const struct file_format *format;
	/* A value to use, with a warning, for an invalid one. See mend.h. May be NULL. */
	char *(*mend)(const struct config_option *option, const char *text);
	const char *section; /* a heading that starts at this row */
};

/* Ends with a row that has no name. */
extern const struct config_option config_options[];

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared, not evaluated. */
#define EACH_SHARED_OPTION(row)                                                                    \
	for (const struct config_option *row = config_options; row->name; row++)                   \
		if (row->flags & OPTION_SHARED)
/* NOLINTEND(bugprone-macro-parentheses) */

extern const struct option_type option_u32, option_u64, option_bool, option_choice, option_path,
	option_address, option_engines, option_window;
extern const struct option_type option_high_limit, option_arbitration, option_sl_to_vl;

const struct config_option *option_find(const char *name);
/* Returns NULL, or what is wrong, to be freed. */
MUST_CHECK char *option_set(const struct config_option *option, struct config *config,
			    const char *value);
/* Free the result of each. The first says why `value` is not valid. */
char *option_complaint(const struct config_option *option, const char *value);
char *option_value(const struct config_option *option, const struct config *config);
char *option_valid_values(const struct config_option *option);
/* Of the value or, for a file, of its meaning. */
uint64_t option_hash(const struct config_option *option, const struct config *config);

static inline bool option_differs(const struct config_option *option, const struct config *a,
				  const struct config *b)
{
	return option_hash(option, a) != option_hash(option, b);
}

const struct config_file *option_file(const struct config_option *option,
				      const struct config *config);
void option_parse_file(const struct config_option *option, struct config *config,
		       struct source *source);
