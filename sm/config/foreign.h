/* Options of OpenSM and of vendors' subnet managers that twinsm does not act on. */
#pragma once

#include "sm/config/source.h"

#define ANY_VALUE NULL

struct foreign_option {
	const char *names;    /* separated by spaces; a * stands for any text */
	const char *harmless; /* the values, besides (null), at which nothing is lost */
	const char *instead;  /* what twinsm does */
};

/* The first row that matches counts. Ends with a row that has no names. */
extern const struct foreign_option foreign_options[];

/* Adds a finding for an option that the option table lacks. `name` is in lower case. */
void foreign_option_report(const struct source *source, const char *name, const char *value);
