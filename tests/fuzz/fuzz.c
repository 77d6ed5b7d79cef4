#include "tests/fuzz/fuzz.h"

struct outcomes outcomes;

void count_outcome(bool is_accepted)
{
	outcomes.accepted += is_accepted;
	outcomes.refused += !is_accepted;
}

bool is_in_sample(const uint8_t *data, size_t size, unsigned one_in)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);

	return !g_getenv("TWINSM_FUZZ_SAMPLE") || mix64(g_bytes_hash(bytes)) % one_in == 0;
}

void require_printable(const char *text)
{
	g_assert_true(g_utf8_validate(text, -1, NULL));
	for (; *text; text = g_utf8_next_char(text))
		g_assert_false(g_unichar_iscntrl(g_utf8_get_char(text)));
}
