/* Reloading the configuration, showing the version in force, and going back to the one before. */
#include "ha/ctl/ctl.h"

#include <stdlib.h>

static void print_texts(const char *prefix, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		print_line("%s%s", prefix, json_string_value(json_array_get(texts, i)));
}

static json_t *call_with_flags(const struct invocation *invocation, const char *command,
			       char **error)
{
	return ctl_call(invocation->socket_path,
			json_pack("{s:s, s:b}", "command", command, "force",
				  invocation->flags & FLAG_FORCE),
			error);
}

static void print_reload(const json_t *result)
{
	const json_t *changes = json_object_get(result, "changes");
	const json_t *key = json_object_get(result, "pair_key");

	if (member_is_true(result, "awaits_mastership"))
		print_line("This twin runs the new configuration. The fabric gets it when this "
			   "twin becomes master.");
	else
		print_line("The new configuration is in force on %s%s.",
			   member_is_true(result, "on_both") ? "both twins" : "this twin",
			   member_is_true(key, "half_done") ? ", but for the pair's key" : "");
	if (member_number(result, "version"))
		print_line("The shared options %s version %lld%s",
			   json_array_size(changes) ? "are now" : "have not changed since",
			   member_number(result, "version"), json_array_size(changes) ? ":" : ".");
	print_texts("  ", changes);
	if (member_is_true(key, "half_done"))
		print_line("Warning: %s.", member_text_or(key, "text", "?"));
	else if (member_is_true(result, "concerns_pair_key"))
		print_line("Pair key: %s.", member_text_or(key, "text", "?"));
}

static int print_plan(const struct invocation *invocation, const json_t *result)
{
	if (invocation->flags & FLAG_JSON)
		print_json(result);
	else
		print_texts("", json_object_get(result, "summary"));
	return member_text(result, "refusal") ? EXIT_FAILURE : EXIT_SUCCESS;
}

int run_reload(const struct invocation *invocation)
{
	bool is_dry = invocation->flags & FLAG_DRY_RUN;
	char *error = NULL;
	json_auto_t *result =
		call_with_flags(invocation, is_dry ? "reload_plan" : "reload", &error);

	if (!result)
		return ctl_fail(error);
	if (is_dry)
		return print_plan(invocation, result);
	if (invocation->flags & FLAG_JSON) {
		print_json(result);
		return EXIT_SUCCESS;
	}
	print_reload(result);
	if (member_text(result, "lagging_links"))
		print_line("Warning: %s. See `twinsmctl retrain`.",
			   member_text(result, "lagging_links"));
	if (member_text(result, "config_difference"))
		print_line("Warning: the twins now differ in %s. Copy the change to the other "
			   "head, and reload again.",
			   member_text(result, "config_difference"));
	print_texts("Warning: ", json_object_get(result, "warnings"));
	return EXIT_SUCCESS;
}

static void print_config(const struct invocation *invocation, const json_t *result)
{
	const json_t *options = json_object_get(result, "options");

	if (member_number(result, "version"))
		print_line("# Version %lld of the shared options is in force.",
			   member_number(result, "version"));
	else
		print_line("# No master has made a version of the shared options yet. This head "
			   "runs its files.");
	for (size_t i = 0; i < json_array_size(options); i++) {
		const json_t *option = json_array_get(options, i);
		bool differs = member_is_true(option, "files_differ");

		if (invocation->flags & FLAG_ALL || differs ||
		    (member_text(option, "value") && !member_is_true(option, "is_default")))
			print_line("%s %s%s", member_text_or(option, "name", "?"),
				   member_text_or(option, "value", "(secret)"),
				   differs ? "  # not as in this head's files" : "");
	}
	if (!(invocation->flags & FLAG_ALL))
		print_line("# Keys are not shown, and the rest is at its default. --all lists "
			   "those too.");
	if (member_text(result, "files_difference"))
		print_line("# A reload on this head would change %s",
			   member_text(result, "files_difference"));
	if (member_text(result, "config_difference"))
		print_line("# The twins' files differ in %s",
			   member_text(result, "config_difference"));
}

int run_config(const struct invocation *invocation)
{
	const char *action = invocation->operands[0];

	if (action ? !g_str_equal(action, "rollback") : invocation->flags & FLAG_FORCE)
		return ctl_misused(g_strdup(
			"usage: twinsmctl config [--all] [--json] | config rollback [--force]"));

	char *error = NULL;
	json_auto_t *result =
		call_with_flags(invocation, action ? "config_rollback" : "config", &error);

	if (!result)
		return ctl_fail(error);
	if (invocation->flags & FLAG_JSON) {
		print_json(result);
	} else if (action) {
		print_line("The shared options are back as they were before, as version %lld:",
			   member_number(result, "version"));
		print_texts("  ", json_object_get(result, "changes"));
		print_line("The files are as they were. Correct them before the next reload.");
	} else {
		print_config(invocation, result);
	}
	return EXIT_SUCCESS;
}
