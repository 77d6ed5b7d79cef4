/* twinsmctl's commands, and what they share. */
#pragma once

#include "sm/base/util.h"

#include <jansson.h>

/* A daemon that takes longer over a question is hung. */
#define CTL_ANSWER_TIMEOUT_S 3

enum {
	EXIT_USAGE = 3, /* UNKNOWN, to Nagios */
};

struct invocation {
	const char *socket_path;
	bool json;
	char **operands;
};

/* Each returns the exit status. */
int run_check(const struct invocation *invocation);
int run_handover(const struct invocation *invocation);
int run_keygen(const struct invocation *invocation);
int run_status(const struct invocation *invocation);

/* Returns the daemon's result. Or returns NULL and sets *error, to be freed. */
json_t *ctl_ask(const char *socket_path, const char *command, unsigned timeout_s, char **error);
/* Prints the error, frees it, and returns a failing exit status. */
int ctl_fail(char *error);

/* Readers of a result that forgive a missing member, as from a daemon of another release. */

static inline const char *member_text(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static inline const char *member_text_or(const json_t *object, const char *name,
					 const char *fallback)
{
	return member_text(object, name) ? member_text(object, name) : fallback;
}

static inline long long member_number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static inline bool member_is_true(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

/* The name of a head in a status, or its GUID while the fabric is unknown. */
static inline const char *head_name(const json_t *head)
{
	return member_text_or(head, "name", member_text_or(head, "guid", "unknown"));
}
