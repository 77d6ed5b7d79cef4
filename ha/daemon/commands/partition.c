#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/partition_json.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/base/text.h"

LOG_EVENT(partition_changed, LEVEL_INFO, 6000);
COUNTER(partition_changes_refused, "Changes of run-time partitions that were not granted.");

struct change_request {
	struct runtime *runtime;
	struct control_client *client;
	char *summary;
};

static char *summarize(const struct partition_edit *edit, const char *user)
{
	GString *text = g_string_new(NULL);
	unsigned count = 0;

	g_string_printf(text, "%.64s: %s ", user, edit_verb_names[edit->verb]);
	if (edit->pkey)
		g_string_append_printf(text, "0x%04x", edit->pkey);
	else
		g_string_append_printf(text, "%.64s", edit->name ? edit->name : "");

	g_autoptr(GString) members = g_string_new(NULL);

	EACH_MEMBER(member, edit->members)
		if (text_list_next(members, &count))
			g_string_append_printf(members, GUID_FORMAT, member->guid);
	text_list_end(members, count);
	g_string_append_printf(text, "%s%s", count ? ": " : "", members->str);
	return g_string_free(text, FALSE);
}

static void answer(void *context, enum edit_outcome outcome, const char *why)
{
	g_autofree struct change_request *request = context;
	g_autofree char *summary = request->summary;
	g_autofree char *printable = why ? text_printable(why) : NULL;

	if (outcome)
		counter_add(request->runtime, &partition_changes_refused, 1);
	else
		log_emit(request->runtime, &partition_changed, "%s", summary);
	control_reply(request->client, json_pack("{s:s, s:s*}", "outcome",
						 edit_outcome_names[outcome], "why", printable));
}

void command_partition(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	struct partition_edit edit;
	g_autofree char *error = partition_json_read(daemon->config, twin_state(daemon->twin),
						     request, &edit, members);
	struct change_request *pending = g_new(struct change_request, 1);

	*pending = (struct change_request){ daemon->runtime, .client = client };
	if (error) {
		answer(pending, EDIT_INVALID, error);
		return;
	}
	pending->summary = summarize(&edit, member_text_or(request, "user", "twinsmctl"));
	twin_edit_partition(daemon->twin, &edit, answer, pending);
}

void command_partition_export(struct daemon *daemon, struct control_client *client,
			      G_GNUC_UNUSED const json_t *request)
{
	g_autoptr(GString) text = partition_export(daemon->config, twin_state(daemon->twin));
	/* A name in the file may be any bytes. */
	g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);

	control_reply(client, json_pack("{s:s}", "text", valid));
}
