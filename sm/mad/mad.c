#include "sm/mad/mad.h"

#include "sm/mad/wire_codec.h"

static const struct wire_field mad_header_fields[] = {
	WIRE_INT(struct mad_header, base_version, 8),  WIRE_INT(struct mad_header, mgmt_class, 8),
	WIRE_INT(struct mad_header, class_version, 8), WIRE_INT(struct mad_header, method, 8),
	WIRE_INT(struct mad_header, status, 16),       WIRE_INT(struct mad_header, hop_pointer, 8),
	WIRE_INT(struct mad_header, hop_count, 8),     WIRE_INT(struct mad_header, tid, 64),
	WIRE_INT(struct mad_header, attribute, 16),    WIRE_RESERVED(16),
	WIRE_INT(struct mad_header, modifier, 32),
};
WIRE_LAYOUT(mad_header, MAD_HEADER_SIZE);
