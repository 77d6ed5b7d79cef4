/* twinsmctl's commands, and what they share. */
#pragma once

#include "ha/daemon/json_members.h"
#include "sm/base/util.h"

/* A daemon that takes longer over a question is hung. */
#define CTL_ANSWER_TIMEOUT_S 3
/* For ctl_call. The daemon finishes such a command, or gives it up, long before this. */
#define CTL_CALL_TIMEOUT_S 120

enum {
	EXIT_REFUSED = 2,
	EXIT_USAGE = 3, /* UNKNOWN, to Nagios */
};

/* A command takes the flags that its usage names. */
#define FLAGS(X)                                                                                   \
	X(ADAPTER, "adapter", required_argument)                                                   \
	X(ALL, "all", no_argument)                                                                 \
	X(AND_BACK, "and-back", no_argument)                                                       \
	X(BAD, "bad", no_argument)                                                                 \
	X(DRY_RUN, "dry-run", no_argument)                                                         \
	X(FORCE, "force", no_argument)                                                             \
	X(HOSTS, "hosts", no_argument)                                                             \
	X(INDEX0, "index0", no_argument)                                                           \
	X(JSON, "json", no_argument)                                                               \
	X(LIMIT, "limit", required_argument)                                                       \
	X(MODE, "mode", required_argument)                                                         \
	X(MTU, "mtu", required_argument)                                                           \
	X(NO_IPOIB, "no-ipoib", no_argument)                                                       \
	X(NODE, "node", required_argument)                                                         \
	X(RATE, "rate", required_argument)                                                         \
	X(REROUTE, "reroute", no_argument)                                                         \
	X(SINCE, "since", required_argument)                                                       \
	X(SL, "sl", required_argument)                                                             \
	X(SLURM, "slurm", no_argument)                                                             \
	X(UNTIL, "until", required_argument)                                                       \
	X(WATCH, "watch", no_argument)

#define FLAG_NUMBER(NAME, name, argument) FLAG_NUMBER_OF_##NAME,
#define FLAG_BIT(NAME, name, argument) FLAG_##NAME = 1 << FLAG_NUMBER_OF_##NAME,

enum {
	FLAGS(FLAG_NUMBER) FLAG_COUNT
};

enum flag {
	FLAGS(FLAG_BIT)
};

struct invocation {
	const char *socket_path;
	const char *command; /* its last word */
	unsigned flags;
	const char *values[FLAG_COUNT];
	char **operands; /* ends with NULL */
};

/* NULL unless the flag was given. */
static inline const char *flag_value(const struct invocation *invocation, enum flag flag)
{
	return invocation->values[__builtin_ctz(flag)];
}

/* Returns the exit status. */
typedef int ctl_command(const struct invocation *invocation);

ctl_command run_check, run_config, run_drain, run_drill, run_guid2lid, run_handover, run_keygen,
	run_listing, run_neighbors, run_path, run_quarantine, run_reload, run_retrain, run_status,
	run_sweep, run_topology;
ctl_command run_partition_change, run_partition_create, run_partition_export, run_partition_show;
ctl_command run_baseline, run_events, run_members, run_missing, run_routes, run_services,
	run_traffic;

/*
 * Each takes the request, and returns the result. Or returns NULL and sets *error, to be freed, and
 * errno, which is zero if it was the daemon that refused.
 */
json_t *ctl_ask(const char *socket_path, json_t *request, char **error);
json_t *ctl_call(const char *socket_path, json_t *request, char **error);
/* A request with no arguments. */
json_t *ctl_request(const char *command);

/* Each prints the error, frees it, and returns a failing exit status. */
int ctl_fail(char *error);
int ctl_misused(char *error);

/* Prints a line, with whatever a terminal would act on escaped. */
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same, as the second of two columns. */
void print_row(const char *label, const char *format, ...) G_GNUC_PRINTF(2, 3);
void print_json(const json_t *value);
/* Any bytes as a JSON string, escaped in the same way. */
json_t *text_json(const char *raw);
/* A value as it stands in a table, to be freed. */
char *value_text(const json_t *value);

/* A new array, by a member that is text, in which node-9 comes before node-10. NULL keeps the
 * order. */
json_t *rows_sorted(const json_t *rows, const char *member);

struct column {
	const char *title, *member;
};

/* The columns end with an empty one. */
void print_table(const struct column *columns, const json_t *rows);
/* That, or with --json the rows as they are. */
void print_rows(const struct invocation *invocation, const struct column *columns,
		const json_t *rows);

#define COLUMNS(...) ((const struct column[]){ __VA_ARGS__, { NULL, NULL } })

/* For "%lld %s". */
#define COUNTED(number, one, many) (long long)(number), (number) == 1 ? (one) : (many)

/* The name of a head in a status, or its GUID while the fabric is unknown. */
static inline const char *head_name(const json_t *head)
{
	return member_text_or(head, "name", member_text_or(head, "guid", "unknown"));
}
