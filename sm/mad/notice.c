#include "sm/mad/notice.h"

#include "sm/mad/wire_codec.h"

static const struct wire_field notice_fields[] = {
	WIRE_INT(struct notice, is_generic, 1),	    WIRE_INT(struct notice, type, 7),
	WIRE_INT(struct notice, producer_type, 24), WIRE_INT(struct notice, trap_number, 16),
	WIRE_INT(struct notice, issuer_lid, 16),    WIRE_INT(struct notice, toggle, 1),
	WIRE_INT(struct notice, count, 15),	    WIRE_BYTES(struct notice, details),
};
WIRE_LAYOUT(notice, SMP_DATA_SIZE);

static const struct wire_field local_change_fields[] = {
	WIRE_RESERVED(16),
	WIRE_INT(struct local_change, lid, 16),
	WIRE_RESERVED(15),
	WIRE_INT(struct local_change, has_changes, 1),
	WIRE_INT(struct local_change, capabilities, 32),
	WIRE_INT(struct local_change, changes, 16),
};
WIRE_LAYOUT(local_change, 12);
