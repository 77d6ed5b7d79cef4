#include "replication/frame.h"

void frame_send(const struct peer_link *link, const Pb__Frame *frame)
{
	g_autofree uint8_t *bytes = g_malloc(pb__frame__get_packed_size(frame));

	link->send(link->context, bytes, pb__frame__pack(frame, bytes));
}
