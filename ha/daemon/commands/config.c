/* The shared configuration: showing the version in force, and making another. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "sm/base/text.h"
#include "sm/config/options.h"

static json_t *value_json(const struct config_option *option, const struct config *config)
{
	g_autofree char *value = option_value(option, config);
	g_autofree char *shown = text_printable(value);

	if (option->flags & OPTION_SECRET)
		return json_null();
	return json_string(option->format && !option_file(option, config)->has_rules ? UNSET
										     : shown);
}

void command_config(struct daemon *daemon, struct control_client *client,
		    G_GNUC_UNUSED const json_t *request)
{
	struct twin_status status = daemon_status(daemon);
	struct config *defaults = config_new();
	json_t *options = json_array();

	EACH_SHARED_OPTION(option) {
		bool is_secret = option->flags & OPTION_SECRET;

		json_array_append_new(
			options,
			json_pack("{s:s, s:o, s:b, s:b}", "name", option->name, "value",
				  value_json(option, daemon->config), "is_default",
				  !is_secret && !option_differs(option, daemon->config, defaults),
				  "files_differ",
				  option_differs(option, daemon->config, daemon->files)));
	}
	config_free(defaults);
	control_reply(client,
		      json_pack("{s:I, s:o, s:o, s:o}", "version",
				(json_int_t)status.config_version, "options", options,
				"files_difference", text_or_null(status.files_difference),
				"config_difference", text_or_null(status.config_difference)));
}

struct asker {
	struct daemon *daemon;
	struct control_client *client;
};

static void on_changed(void *context, const char *failure, const GPtrArray *changes)
{
	g_autofree struct asker *asker = context;

	if (failure)
		control_refuse(asker->client, "%s", failure);
	else
		control_reply(asker->client,
			      json_pack("{s:I, s:o}", "version",
					(json_int_t)daemon_status(asker->daemon).config_version,
					"changes", texts_json(changes)));
}

static void change_config(struct daemon *daemon, struct control_client *client,
			  const json_t *request, struct config_change change)
{
	change.force = member_is_true(request, "force");
	change.done = on_changed;
	change.context = g_memdup2(&(struct asker){ daemon, client }, sizeof(struct asker));
	twin_change_config(daemon->twin, &change);
}

/* The last step of a reload. Without `content` it takes the master's own files. */
void command_config_apply(struct daemon *daemon, struct control_client *client,
			  const json_t *request)
{
	const char *content = member_text(request, "content");
	size_t size = 0;
	uint8_t *decoded = content ? g_base64_decode(content, &size) : NULL;
	g_autoptr(GBytes) bytes = g_bytes_new_take(decoded, size);

	change_config(daemon, client, request,
		      (struct config_change){ content ? CONFIG_FROM_BYTES : CONFIG_FROM_FILES,
					      .bytes = bytes });
}

void command_config_rollback(struct daemon *daemon, struct control_client *client,
			     const json_t *request)
{
	change_config(daemon, client, request,
		      (struct config_change){ .source = CONFIG_FROM_BEFORE });
}
