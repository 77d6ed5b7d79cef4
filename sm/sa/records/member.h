/* MCMemberRecord: what its queries share with joining and leaving. */
#pragma once

#include "sm/sa/request.h"

enum member_component {
	MEMBER_MGID = COMPONENT(0),
	MEMBER_PORT_GID = COMPONENT(1),
	MEMBER_QKEY = COMPONENT(2),
	MEMBER_MLID = COMPONENT(3),
	MEMBER_MTU_SELECTOR = COMPONENT(4),
	MEMBER_MTU = COMPONENT(5),
	MEMBER_TRAFFIC_CLASS = COMPONENT(6),
	MEMBER_PKEY = COMPONENT(7),
	MEMBER_RATE_SELECTOR = COMPONENT(8),
	MEMBER_RATE = COMPONENT(9),
	MEMBER_LIFE_SELECTOR = COMPONENT(10),
	MEMBER_LIFE = COMPONENT(11),
	MEMBER_SL = COMPONENT(12),
	MEMBER_FLOW_LABEL = COMPONENT(13),
	MEMBER_HOP_LIMIT = COMPONENT(14),
	MEMBER_SCOPE = COMPONENT(15),
	MEMBER_JOIN_STATE = COMPONENT(16),
};

struct constraint member_constraint(const struct request *request, enum scale scale);
enum sa_status member_check_constraints(const struct request *request);
/* The name of a parameter in which the group is not what was asked for, or NULL. */
const char *member_mismatch(const struct request *request, const struct sa_member_record *group);

enum sa_status member_join(const struct request *request, union record *reply);
enum sa_status member_leave(const struct request *request, union record *reply);
