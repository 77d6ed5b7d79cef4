#include "sm/model/baseline.h"

#include "ha/ctl/ctl.h"
#include "ha/daemon/dump_file.h"
#include "replication/codec.h"

#include <stdlib.h>

/* With one more record, and in Base64, a part still fits a control request. */
#define PART_BYTES 2700

struct upload {
	const char *socket_path;
	GByteArray *records;
	json_int_t id, part;
	char *error;
};

static void send_part(struct upload *upload, bool is_last)
{
	g_autofree char *records = g_base64_encode(upload->records->data, upload->records->len);

	g_byte_array_set_size(upload->records, 0);
	if (upload->error)
		return;
	json_decref((is_last ? ctl_call : ctl_ask)(
		upload->socket_path,
		json_pack("{s:s, s:I, s:I, s:s, s:b}", "command", "baseline_load", "id", upload->id,
			  "part", upload->part++, "records", records, "is_last", is_last),
		&upload->error));
}

static void add_record(struct upload *upload, const struct change *change)
{
	codec_append(upload->records, change);
	if (upload->records->len >= PART_BYTES)
		send_part(upload, false);
}

static int send_plan(const char *socket_path, const struct state *plan)
{
	g_autoptr(GByteArray) records = g_byte_array_new();
	struct upload upload = { socket_path, records, .id = g_random_int() };
	unsigned switches = 0, hosts = 0, cables = 0;

	EACH_NODE(node, plan) {
		struct change change = { RECORD_BASELINE_NODE,
					 .baseline_node = baseline_node_of(node) };

		change.baseline_node.planned = true;
		if (node_belongs_in_baseline(node))
			add_record(&upload, &change);
		switches += node_is_switch(node);
		hosts += node_is_host(node);
	}
	EACH_NODE(node, plan)
		EACH_PORT(port, node) {
			if (!link_belongs_in_baseline(port))
				continue;

			struct change change = { RECORD_BASELINE_LINK,
						 .baseline_link = baseline_link_of(port) };

			change.baseline_link.planned = true;
			add_record(&upload, &change);
			cables++;
		}
	send_part(&upload, true);
	if (upload.error)
		return ctl_fail(upload.error);
	print_line("The baseline is now a plan of %lld %s, %lld %s and %lld %s.",
		   COUNTED(switches, "switch", "switches"), COUNTED(hosts, "host", "hosts"),
		   COUNTED(cables, "cable", "cables"));
	print_line("`twinsmctl cabling` and `twinsmctl missing` list what differs.");
	return EXIT_SUCCESS;
}

static int load(const char *socket_path, const char *path)
{
	char *error = NULL;
	struct state *plan = dump_file_read(path, NULL, &error);

	if (!plan)
		return ctl_fail(error);

	int status = send_plan(socket_path, plan);

	state_free(plan);
	return status;
}

int run_baseline(const struct invocation *invocation)
{
	const char *verb = invocation->operands[0], *path = invocation->operands[1];

	if (g_str_equal(verb, "load") && path)
		return load(invocation->socket_path, path);
	if (!g_str_equal(verb, "accept") || path)
		return ctl_misused(
			g_strdup("usage: twinsmctl baseline accept | baseline load DUMP"));

	char *error = NULL;
	json_auto_t *result =
		ctl_call(invocation->socket_path, ctl_request("baseline_accept"), &error);

	if (!result)
		return ctl_fail(error);
	print_line("The baseline is now the fabric as it is.");
	return EXIT_SUCCESS;
}
