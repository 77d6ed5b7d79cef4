#pragma once

/*
 * Makes text from the fabric or a user safe to show: valid UTF-8 on one line, with whatever a
 * terminal would act on written as an escape. Doing it twice changes nothing more. Free the result.
 */
char *text_printable(const char *raw);
