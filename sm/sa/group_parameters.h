/*
 * Carries a change of a group's parameters to its members, and from a broadcast group to the groups
 * that hosts have modelled on it. Linux copies the broadcast group's values into each join.
 */
#pragma once

#include "sm/sa/request.h"

/* Whether they differ in a value that a member keeps from its join. */
bool group_parameters_differ(const struct sa_member_record *a, const struct sa_member_record *b);
/* The broadcast group that a host would have modelled this one on, or NULL. */
const struct group *group_parameters_model(const struct sa *sa, const struct group *group);
/* The group's attribute, with the values that a host now copies from that model. */
struct sa_member_record group_parameters_following(const struct group *group,
						   const struct group *model);
/* Stores the record. Members that hold other values are told to reregister. */
void group_parameters_put(struct sa *sa, const struct group_record *record);
/* Does so for a group that is to follow its model. */
void group_parameters_follow(struct sa *sa, const struct group *group, const struct group *model);
