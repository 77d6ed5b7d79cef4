#include "sm/model/port_id.h"

static guint hash_port_id(const void *key)
{
	const struct port_id *id = key;

	return (guint)mix64(id->node_guid) + id->number;
}

static int compare_port_ids(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct port_id *left = a, *right = b;

	if (left->node_guid != right->node_guid)
		return left->node_guid < right->node_guid ? -1 : 1;
	return left->number - right->number;
}

static gboolean same_port_id(const void *a, const void *b)
{
	return compare_port_ids(a, b, NULL) == 0;
}

GHashTable *port_table_new(GDestroyNotify free_value)
{
	return g_hash_table_new_full(hash_port_id, same_port_id, NULL, free_value);
}

GTree *port_set_new(void)
{
	return g_tree_new_full(compare_port_ids, NULL, NULL, g_free);
}

void port_set_add(GTree *set, struct port_id id)
{
	struct port_id *copy = g_memdup2(&id, sizeof id);

	g_tree_replace(set, copy, copy);
}
