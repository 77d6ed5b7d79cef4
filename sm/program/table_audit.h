/* Brings what the state says of switches' tables into line with what they hold. */
#pragma once

#include "sm/fabric/subnet.h"

/* Calls back when a switch is done with, or is late. */
struct table_audit *table_audit_new(struct subnet *subnet,
				    void (*audited)(void *context, bool needs_writing),
				    void *context);
void table_audit_free(struct table_audit *audit);

/*
 * Forgets the tables of a switch that has been reset. Of a configured one, reads the blocks that
 * are unknown, or all if it is not trusted.
 */
void table_audit_switch(struct table_audit *audit, const struct node *node, bool is_trusted,
			enum smp_priority priority);
/* No switch is still being read at this priority or a higher one, but those that are late. */
bool table_audit_has_settled(const struct table_audit *audit, enum smp_priority priority);
