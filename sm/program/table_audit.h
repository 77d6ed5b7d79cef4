/* Brings what the state says of switches' tables into line with what they hold. */
#pragma once

#include "sm/fabric/subnet.h"

struct table_audit *table_audit_new(struct subnet *subnet, void (*idle)(void *context),
				    void *context);
void table_audit_free(struct table_audit *audit);

/*
 * Forgets the tables of a switch that has been reset. Of a configured one, reads the blocks that
 * are unknown, or all if it is not trusted. Returns whether the tables may need writing.
 */
bool table_audit_switch(struct table_audit *audit, const struct node *node, bool is_trusted);
bool table_audit_is_idle(const struct table_audit *audit);
