/* Ordering the rows of a listing. */
#include "ha/ctl/ctl.h"
#include "sm/base/util.h"

#include <string.h>

static int compare_rows(const void *a, const void *b, void *member)
{
	return strverscmp(member_text_or(*(json_t *const *)a, member, ""),
			  member_text_or(*(json_t *const *)b, member, ""));
}

json_t *rows_sorted(const json_t *rows, const char *member)
{
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	json_t *result = json_array();

	for (size_t i = 0; i < json_array_size(rows); i++)
		g_ptr_array_add(order, json_array_get(rows, i));
	if (member)
		g_ptr_array_sort_with_data(order, compare_rows, (void *)member);
	EACH_ITEM(json_t, row, order)
		json_array_append(result, row);
	return result;
}
