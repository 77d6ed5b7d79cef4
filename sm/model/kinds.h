/* Private to the model: what each kind of record supplies to state_apply and state_list. */
#pragma once

#include "sm/model/state.h"

#include <errno.h>
#include <string.h>

#define DECLARE_KIND(NAME, name, source)                                                           \
	int name##_apply(struct state *state, const struct change *change);                        \
	bool name##_list(const struct state *state, uint64_t *owner,                               \
			 const struct change_sink *sink);

RECORD_KINDS(DECLARE_KIND)

#define EMIT(sink, NAME, ...)                                                                      \
	(sink)->take((sink)->context, &(struct change){ RECORD_##NAME, false, __VA_ARGS__ })

/* Copies a value, and returns whether it differed. */
static inline bool update(void *to, const void *from, size_t size)
{
	bool differs = memcmp(to, from, size) != 0;

	memmove(to, from, size);
	return differs;
}

/* Orders two records by one member, or else goes on to the next statement. */
#define COMPARE_MEMBER(left, right, member)                                                        \
	do {                                                                                       \
		if ((left)->member != (right)->member)                                             \
			return (left)->member < (right)->member ? -1 : 1;                          \
	} while (0)

/* For arrays with gaps. */
static inline void *sparse_get(const GPtrArray *array, size_t index)
{
	return index < array->len ? array->pdata[index] : NULL;
}

static inline void sparse_set(GPtrArray *array, size_t index, void *item)
{
	if (index >= array->len)
		g_ptr_array_set_size(array, (int)index + 1);
	array->pdata[index] = item;
}

/* The first at or after *owner, whose key is then stored there. */
const struct node *node_from(GTree *nodes, uint64_t *owner);
const struct endport *endport_from(const struct state *state, uint64_t *owner);

/* The endport, which may be NULL, has come or gone, or its P_Key table has changed. */
void index_spare_slot(struct state *state, struct endport *endport);

void node_free(void *node);
void tables_free(struct tables *tables);
void endport_free(void *item);
void group_free(struct group *group);
GTree *sick_port_tree_new(void);
GTree *neighbor_tree_new(void);
GTree *quarantine_tree_new(void);
GHashTable *like_table_new(void);
/* Before a link goes; and after it has come, or its ports or nodes have changed. */
void uncount_link_rate(struct state *state, struct port *port);
void recount_link_rate(struct state *state, struct port *port);
GTree *drain_tree_new(void);
void mark_drained_ports(const struct state *state, struct node *node);
GHashTable *mgid_table_new(void);
void baseline_init(struct state *state);
void baseline_clear(struct state *state);
void run_time_partitions_init(struct state *state);
void run_time_partitions_clear(struct state *state);
