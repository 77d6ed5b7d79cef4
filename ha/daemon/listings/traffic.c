/* Each direction of a link: the most waiting first, and then the most traffic. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/link_ranking.h"

/* An answer that a standby passes on is parsed there in one step. */
enum {
	ROWS_MAX = 300
};

/* Whole, so that the rows are in the order of the numbers that they show. */
static json_int_t whole(struct rate rate, unsigned scale)
{
	return (json_int_t)MIN((double)rate.per_s * scale + 0.5, 1e18);
}

static void measure(G_GNUC_UNUSED void *context, const struct daemon *daemon,
		    const struct port *port, void *figures)
{
	const struct traffic *traffic = daemon_traffic(daemon);
	const struct rate unread = { 0, RATE_UNREAD };

	*(struct link_traffic *)figures = traffic ? traffic_from(traffic, port)
						  : (struct link_traffic){ unread, unread, unread };
}

static int compare(const void *a, const void *b)
{
	const struct link_traffic *left = a, *right = b;
	json_int_t lead = whole(left->wait, 1) - whole(right->wait, 1);

	if (!lead)
		lead = whole(left->words, PMA_BYTES_PER_WORD) -
		       whole(right->words, PMA_BYTES_PER_WORD);
	return (lead < 0) - (lead > 0);
}

static json_t *rate_json(struct rate rate, unsigned scale)
{
	return rate_is_known(rate) ? json_integer(whole(rate, scale)) : json_null();
}

static json_t *rounded_json(bool is_known, double value, double parts)
{
	return is_known ? json_real((double)(int64_t)MIN(value * parts + 0.5, 1e18) / parts)
			: json_null();
}

static json_t *note_json(const struct link_traffic *traffic)
{
	static const char *const remarks[] = {
		[RATE_CLEARED] = "cleared, so too low",
		[RATE_FILLED] = "filled up, so too low",
		[RATE_FULL] = "full",
		[RATE_PENDING] = "read only once",
		[RATE_ABSENT] = "not supported",
		[RATE_UNREAD] = "not read",
	};
	const char *wait = remarks[traffic->wait.quality], *data = remarks[traffic->words.quality];

	if (wait == data)
		return wait ? json_sprintf("counters %s", wait) : json_null();
	if (wait && data)
		return json_sprintf("PortXmitWait %s; PortXmitData %s", wait, data);
	return json_sprintf("%s %s", wait ? "PortXmitWait" : "PortXmitData", wait ? wait : data);
}

static void describe(const void *figures, const struct port *port, json_t *row)
{
	const struct link_traffic *traffic = figures;
	double mbps = (double)traffic->words.per_s * PMA_BYTES_PER_WORD * 8 / 1e6;
	bool is_known = rate_is_known(traffic->words);

	json_object_set_new(row, "gbps", gbps_json(port->mbps));
	json_object_set_new(row, "wait_per_s", rate_json(traffic->wait, 1));
	json_object_set_new(row, "bytes_per_s", rate_json(traffic->words, PMA_BYTES_PER_WORD));
	json_object_set_new(row, "packets_per_s", rate_json(traffic->packets, 1));
	json_object_set_new(row, "sent_gbps", rounded_json(is_known, mbps / 1000, 1000));
	json_object_set_new(
		row, "used_percent",
		rounded_json(is_known && port->mbps, 100 * mbps / MAX(port->mbps, 1), 10));
	json_object_set_new(row, "note", note_json(traffic));
}

void command_traffic(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	static const struct link_figures figures = { .size = sizeof(struct link_traffic),
						     .measure = measure,
						     .compare = compare,
						     .describe = describe };
	struct link_selection selection;

	if (!link_selection_read(daemon, client, request, &selection))
		return;
	if (!daemon_traffic(daemon))
		control_refuse(client,
			       "traffic counters are not read; set perfmgr TRUE on %s, and reload",
			       daemon->config->ha_peer ? "both heads" : "this head");
	else if (!selection.port && (!selection.limit || selection.limit > ROWS_MAX))
		control_refuse(client,
			       "limit must be from 1 to %d; ask for more in pages, with first",
			       ROWS_MAX);
	else
		cursor_answer(daemon, link_ranking_new(&figures, NULL, &selection), client);
}
