/* MTUs and rates, which policy files give as IBA's codes and people often as the real thing. */
#include "sm/config/formats.h"

bool parse_mtu_code(const struct source *source, const char *text, uint8_t *code)
{
	uint64_t number;

	if (!parse_number(text, 1, 5, &number))
		return SOURCE_FAIL(source,
				   "an MTU must be a code, not " QUOTED
				   ": 1 (256 bytes), 2 (512), 3 (1024), 4 (2048) or 5 (4096)",
				   text);
	*code = number;
	return true;
}

bool parse_rate_code(const struct source *source, const char *text, uint8_t *code)
{
	uint64_t number;

	if (!parse_number(text, 2, 24, &number))
		return SOURCE_FAIL(
			source,
			"a rate must be a code, not " QUOTED
			": 2 (2.5 Gb/s), 3 (10), 4 (30), 5 (5), 6 (20), 7 (40), 8 (60), "
			"9 (80), 10 (120), 11 (14), 12 (56), 13 (112), 14 (168), 15 (25), "
			"16 (100), 17 (200), 18 (300), 19 (28), 20 (50), 21 (400), "
			"22 (600), 23 (800) or 24 (1200)",
			text);
	*code = number;
	return true;
}
