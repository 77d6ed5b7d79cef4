/* Units and loops that every part uses. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define US_PER_MS UINT64_C(1000)
#define US_PER_S UINT64_C(1000000)
#define NEVER UINT64_MAX

#define MUST_CHECK G_GNUC_WARN_UNUSED_RESULT
#define GUID_FORMAT "0x%016" PRIx64
#define DIV_ROUND_UP(value, divisor) (((value) + (divisor)-1) / (divisor))
#define MEMBER_SIZE(type, member) sizeof(((type *)0)->member)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated. */

/* Each pointer in a GPtrArray, which may be NULL. The body must not change the array. */
#define EACH_ITEM(type, item, array)                                                               \
	for (type * item, **item##_at = (type **)items_begin(array);                               \
	     item##_at != (type **)items_end(array) && (item = *item##_at, true); item##_at++)

/* Each value in a GTree, which may be NULL, in key order. The body must not change the tree. */
#define EACH_VALUE(type, item, tree)                                                               \
	for (type * item, *item##_at = (type *)tree_begin(tree);                                   \
	     item##_at && (item = g_tree_node_value((GTreeNode *)item##_at), true);                \
	     item##_at = (type *)g_tree_node_next((GTreeNode *)item##_at))

/* Each item of a GQueue. The body must not change the queue. */
#define EACH_QUEUED(type, item, queue)                                                             \
	for (type * item, *item##_at = (type *)(queue)->head;                                      \
	     item##_at && (item = ((const GList *)item##_at)->data, true);                         \
	     item##_at = (type *)((const GList *)item##_at)->next)

/* NOLINTEND(bugprone-macro-parentheses) */

static inline void **items_begin(const GPtrArray *array)
{
	return array && array->len ? array->pdata : NULL;
}

static inline void **items_end(const GPtrArray *array)
{
	return array && array->len ? array->pdata + array->len : NULL;
}

static inline GTreeNode *tree_begin(GTree *tree)
{
	return tree ? g_tree_node_first(tree) : NULL;
}

static inline unsigned tree_size(GTree *tree)
{
	return tree ? g_tree_nnodes(tree) : 0;
}

/* Destroying a tree empties it, and frees it only with the last reference. */
static inline void tree_clear(GTree *tree)
{
	g_tree_destroy(g_tree_ref(tree));
}

/* SplitMix64's finaliser: every input bit reaches every output bit. */
static inline uint64_t mix64(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* Containers keyed by a pointer to a GUID. g_int64_hash would ignore the top 32 bits. */
GHashTable *guid_table_new(GDestroyNotify free_value);
GTree *guid_tree_new(GDestroyNotify free_value);

/* The first value whose key is at least `guid`, or NULL. */
void *guid_tree_ceiling(GTree *tree, uint64_t guid);
