#include "tests/fuzz/fuzz.h"

struct outcomes outcomes;

void count_outcome(bool is_accepted)
{
	outcomes.accepted += is_accepted;
	outcomes.refused += !is_accepted;
}

void require_printable(const char *text)
{
	g_assert_true(g_utf8_validate(text, -1, NULL));
	for (; *text; text = g_utf8_next_char(text))
		g_assert_false(g_unichar_iscntrl(g_utf8_get_char(text)));
}
