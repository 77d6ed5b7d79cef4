#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Makes text from the fabric or a user safe to show: valid UTF-8 on one line, with whatever a
 * terminal would act on written as an escape. Doing it twice changes nothing more. Free the result.
 */
char *text_printable(const char *raw);

/*
 * A list that names the first few and counts the rest: "a; b; c; d; e; and 2 more". This counts one
 * item, and returns whether the caller is to append it.
 */
bool text_list_next(GString *text, unsigned *count);
void text_list_end(GString *text, unsigned count);
