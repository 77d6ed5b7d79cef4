/* Replies: sent at once to a query, and held until the standby has the change for the rest. */
#pragma once

#include "sm/sa/request.h"

/* The room to leave before the records of a message. */
#define REPLY_PREAMBLE (MAD_HEADROOM + SA_HEADER_SIZE)

/* One MAD that echoes the request with this status. */
void reply_status(const struct request *request, uint16_t status);
/* `message` is the preamble, then the records. A Get has exactly one. */
void reply_records(const struct request *request, GByteArray *message);
/* The distance between records of this layout in a table. */
size_t reply_stride(const struct wire_layout *layout);

/* Carries out a Set or a Delete, unless its reply is held already or too many others are. */
void reply_after_change(const struct request *request);
void reply_discard_held(struct sa *sa);
