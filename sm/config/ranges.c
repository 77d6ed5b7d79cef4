#include "sm/config/ranges.h"

#include <stdlib.h>

#include "sm/config/hash.h"
#include "sm/mad/mad.h"

struct range {
	uint64_t first, last;
};

void ranges_add(GArray **ranges, uint64_t first, uint64_t last)
{
	array_append(ranges, &(struct range){ first, last }, sizeof(struct range));
}

bool ranges_parse(GArray **ranges, const struct source *source, char *list, uint64_t base,
		  uint64_t max)
{
	while (list) {
		char *left = take_item(&list, ","), *right = split_at(left, '-');
		uint64_t first, last;

		if (!source_number(source, "each item", left, max, &first) ||
		    !source_number(source, "each item", right ? right : left, max, &last))
			return false;
		ranges_add(ranges, base + MIN(first, last), base + MAX(first, last));
	}
	return true;
}

bool ranges_parse_pkeys(GArray **ranges, const struct source *source, char *list)
{
	g_autoptr(GArray) given = NULL;

	if (!ranges_parse(&given, source, list, 0, UINT16_MAX))
		return false;
	for (size_t i = 0; given && i < given->len; i++) {
		struct range range = g_array_index(given, struct range, i);

		if (range.first <= PKEY_BASE_MASK)
			ranges_add(ranges, range.first, MIN(range.last, PKEY_BASE_MASK));
		if (range.last > PKEY_BASE_MASK)
			ranges_add(ranges, MAX(range.first, PKEY_FULL) & PKEY_BASE_MASK,
				   range.last & PKEY_BASE_MASK);
	}
	return true;
}

static int compare_starts(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return (left->first > right->first) - (left->first < right->first);
}

uint64_t ranges_finish(GArray *ranges)
{
	if (!ranges)
		return 0;
	g_array_sort(ranges, compare_starts);

	struct range *all = (struct range *)ranges->data, *open = all;
	uint64_t hash = 0;

	for (const struct range *next = all + 1; next < all + ranges->len; next++) {
		if (next->first <= open->last || next->first - open->last == 1)
			open->last = MAX(open->last, next->last);
		else
			*++open = *next;
	}
	for (const struct range *range = all; range <= open; range++)
		hash = hash_add(hash_add(hash, range->first), range->last);
	g_array_set_size(ranges, open - all + 1);
	return hash;
}

static int compare_to_range(const void *key, const void *item)
{
	const struct range *range = item;
	uint64_t number = *(const uint64_t *)key;

	return (number > range->last) - (number < range->first);
}

bool ranges_contain(const GArray *ranges, uint64_t number)
{
	return ranges &&
	       bsearch(&number, ranges->data, ranges->len, sizeof(struct range), compare_to_range);
}

void ranges_free(GArray *ranges)
{
	if (ranges)
		g_array_unref(ranges);
}
