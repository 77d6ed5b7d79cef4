/* Lists each direction of a link, in the order of some figures. It sorts as it goes, in slices. */
#pragma once

#include "ha/daemon/listings/cursor.h"

struct link_figures {
	size_t size;
	/* Called until it returns false, before any port is measured. May be NULL. */
	bool (*prepare)(void *context, const struct daemon *daemon);
	/* They are kept for the row, so the order holds though the fabric changes meanwhile. */
	void (*measure)(void *context, const struct daemon *daemon, const struct port *port,
			void *figures);
	/* Negative if `a` comes first. */
	int (*compare)(const void *a, const void *b);
	void (*describe)(const void *figures, const struct port *port, json_t *row);
	GDestroyNotify free_context; /* may be NULL */
};

struct link_selection {
	const struct port *port; /* only its link, or for port 0 those of its switch; or NULL */
	uint64_t limit;		 /* zero: none */
	/* A page: not the top rows, but all of the nodes from this GUID on, until `limit` is met.
	 */
	bool is_page;
	uint64_t first_guid;
};

/* From the members node, limit and first. Returns false if it has refused the client. */
bool link_selection_read(const struct daemon *daemon, struct control_client *client,
			 const json_t *request, struct link_selection *selection);
struct cursor *link_ranking_new(const struct link_figures *figures, void *context,
				const struct link_selection *selection);
