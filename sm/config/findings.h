/* What loading a configuration has to say about it. */
#pragma once

#include "sm/base/util.h"

/* A wrong file has a fault on every line. The last of these says so, and one more error is kept. */
#define MAX_FINDINGS 2000

/* In rising order of concern. `status` shows those from SEVERITY_WARNING up. */
enum severity {
	SEVERITY_HONOURED,
	SEVERITY_IGNORED,     /* has no effect here, and nothing is lost by that */
	SEVERITY_WARNING,     /* probably not what its writer meant */
	SEVERITY_UNSUPPORTED, /* the cause starts with the option, and says what runs instead */
	SEVERITY_ERROR,	      /* the whole configuration is refused */
};

struct finding {
	enum severity severity;
	char *file;    /* or a flag, or an option that nothing sets */
	unsigned line; /* zero if it is not about one */
	char *cause;
	char *text; /* "FILE:LINE: cause". All three are safe to show, and never hold a key. */
};

/* An array of struct finding. */
GPtrArray *findings_new(void);
/* The gravest first, and then by file and line. */
void findings_sort(GPtrArray *findings);
/* A line of zero means the whole file. */
void findings_add(GPtrArray *findings, enum severity severity, const char *file, unsigned line,
		  const char *format, ...) G_GNUC_PRINTF(5, 6);
bool findings_are_full(const GPtrArray *findings);
unsigned findings_count(const GPtrArray *findings, enum severity severity);
/* The text of the first error, or NULL. */
const char *findings_first_error(const GPtrArray *findings);
const char *severity_name(enum severity severity);
