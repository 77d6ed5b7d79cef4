/* One direction of the peer link. Frames wait in it until the test takes them. */
#pragma once

#include "replication/frame.h"

struct line {
	struct peer_link link;
	GQueue frames; /* GBytes, oldest first */
	size_t waiting_bytes, largest_frame;
	unsigned frames_sent, drops;
};

static inline void frame_free(Pb__Frame *frame)
{
	pb__frame__free_unpacked(frame, NULL);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pb__Frame, frame_free)

void line_init(struct line *line);
void line_empty(struct line *line);
/* NULL if none is waiting. */
Pb__Frame *line_take(struct line *line);
/* The oldest of that kind, or NULL. Those before it are discarded. */
Pb__Frame *line_take_kind(struct line *line, Pb__Frame__BodyCase kind);

/* A disk that takes everything and keeps nothing. */
extern const struct disk bottomless_disk;
