/* The Notice attribute as a trap carries it. An SA's Report appends the issuer's GID. */
#pragma once

#include "sm/mad/attributes.h"

enum trap_number {
	TRAP_GID_IN_SERVICE = 64,
	TRAP_GID_OUT_OF_SERVICE = 65,
	TRAP_GROUP_CREATED = 66,
	TRAP_GROUP_DELETED = 67,
	TRAP_LINK_STATE = 128,
	TRAP_LINK_INTEGRITY = 129,
	TRAP_BUFFER_OVERRUN = 130,
	TRAP_FLOW_CONTROL_WATCHDOG = 131,
	TRAP_LOCAL_CHANGE = 144,
	TRAP_SYSTEM_GUID = 145,
	TRAP_BAD_M_KEY = 256,
	TRAP_BAD_P_KEY = 257,
	TRAP_BAD_Q_KEY = 258,
	TRAP_BAD_SWITCH_P_KEY = 259,
};

enum notice_type {
	NOTICE_SUBNET_MANAGEMENT = 3,
	NOTICE_INFORMATIONAL = 4,
};

struct notice {
	bool is_generic;
	uint8_t type;
	uint32_t producer_type;
	uint16_t trap_number, issuer_lid;
	bool toggle;
	uint16_t count;
	uint8_t details[54];
};

enum {
	CHANGE_SM_PRIORITY = 0x0008
};

/* The details of trap 144. */
struct local_change {
	uint16_t lid;
	bool has_changes;
	uint32_t capabilities;
	uint16_t changes;
};

extern const struct wire_layout notice_layout, local_change_layout;
