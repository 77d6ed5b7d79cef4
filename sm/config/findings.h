/* What loading a configuration has to say about it. */
#pragma once

#include "sm/base/util.h"

/* A wrong file has a fault on every line. Past this many, only one more error is kept. */
#define MAX_FINDINGS 2000

/* In rising order of concern. `status` shows those from SEVERITY_WARNING up. */
enum severity {
	SEVERITY_HONOURED,
	SEVERITY_IGNORED,     /* has no effect here, and nothing is lost by that */
	SEVERITY_WARNING,     /* probably not what its writer meant */
	SEVERITY_UNSUPPORTED, /* the text says what runs instead */
	SEVERITY_ERROR,	      /* the whole configuration is refused */
};

struct finding {
	enum severity severity;
	unsigned line; /* zero if it is not about one */
	char *text;    /* "FILE:LINE: cause", safe to show, and never holding a key */
};

/* An array of struct finding. */
GPtrArray *findings_new(void);
/* For findings that are all about one file. Those with no line come last. */
void findings_sort_by_line(GPtrArray *findings);
/* A line of zero means the whole file. */
void findings_add(GPtrArray *findings, enum severity severity, const char *file, unsigned line,
		  const char *format, ...) G_GNUC_PRINTF(5, 6);
bool findings_are_full(const GPtrArray *findings);
/* The text of the first error, or NULL. */
const char *findings_first_error(const GPtrArray *findings);
const char *severity_name(enum severity severity);
