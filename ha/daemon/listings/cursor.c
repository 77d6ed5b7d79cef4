#include "ha/daemon/listings/cursor.h"

#include "ha/daemon/listings/listing_queue.h"

void cursor_free(struct cursor *cursor)
{
	g_free(cursor);
}

static void finish(void *client, GString *text)
{
	if (text)
		control_reply_text(client, text);
	else
		control_refuse(client, "twinsm is stopping");
}

void cursor_answer(struct daemon *daemon, struct cursor *cursor, struct control_client *client)
{
	listing_queue_add(daemon->listing_queue, cursor, finish, client);
}
