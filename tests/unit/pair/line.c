#include "tests/unit/pair/line.h"

#include "tests/unit/cmocka_all.h"

static void send_frame(void *context, const uint8_t *frame, size_t size)
{
	struct line *line = context;

	assert_in_range(size, 1, PEER_FRAME_MAX);
	g_queue_push_tail(&line->frames, g_bytes_new(frame, size));
	line->waiting_bytes += size;
	line->largest_frame = MAX(line->largest_frame, size);
	line->frames_sent++;
}

static void drop(void *context)
{
	struct line *line = context;

	line->drops++;
	line_empty(line);
}

void line_init(struct line *line)
{
	*line = (struct line){ .link = { line, send_frame, drop } };
}

void line_empty(struct line *line)
{
	g_queue_clear_full(&line->frames, (GDestroyNotify)g_bytes_unref);
	line->waiting_bytes = 0;
}

Pb__Frame *line_take(struct line *line)
{
	g_autoptr(GBytes) bytes = g_queue_pop_head(&line->frames);

	if (!bytes)
		return NULL;

	size_t size = g_bytes_get_size(bytes);
	Pb__Frame *frame = pb__frame__unpack(NULL, size, g_bytes_get_data(bytes, NULL));

	assert_non_null(frame);
	line->waiting_bytes -= size;
	return frame;
}

Pb__Frame *line_take_kind(struct line *line, Pb__Frame__BodyCase kind)
{
	Pb__Frame *frame;

	while ((frame = line_take(line)) && frame->body_case != kind)
		frame_free(frame);
	return frame;
}

static char *write_nowhere(G_GNUC_UNUSED void *context,
			   G_GNUC_UNUSED const struct disk_batch *batch)
{
	return NULL;
}

const struct disk bottomless_disk = { NULL, write_nowhere };
