#include "sm/base/util.h"

static guint hash_guid(const void *guid)
{
	return (guint)mix64(*(const uint64_t *)guid);
}

static int compare_guids(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

GHashTable *guid_table_new(GDestroyNotify free_value)
{
	return g_hash_table_new_full(hash_guid, g_int64_equal, NULL, free_value);
}

GTree *guid_tree_new(GDestroyNotify free_value)
{
	return g_tree_new_full(compare_guids, NULL, NULL, free_value);
}

void *guid_tree_ceiling(GTree *tree, uint64_t guid)
{
	GTreeNode *found = g_tree_lower_bound(tree, &guid);

	return found ? g_tree_node_value(found) : NULL;
}
