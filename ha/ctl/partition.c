/* `partitions`, and `partition VERB`. */
#include "ha/ctl/ctl.h"
#include "ha/daemon/partition_json.h"
#include "sm/config/source.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* So that a request fits the control socket, and keeps to the daemon's limit on names. */
	GUIDS_PER_REQUEST = 96,
	NAMES_PER_REQUEST = 12,
};

static const struct column partition_columns[] = {
	{ "NAME", "name" },	  { "P_KEY", "pkey" },
	{ "SL", "sl" },		  { "IPOIB", "ipoib" },
	{ "ALL HOSTS", "hosts" }, { "ALL SWITCHES", "switches" },
	{ "TWINS", "twins" },	  { "NAMED PORTS", "named_ports" },
	{ "FROM", "origin" },	  { NULL, NULL },
};

static const struct column member_columns[] = {
	{ "P_KEY", "pkey" },	{ "GUID", "guid" }, { "MEMBERSHIP", "membership" },
	{ "INDEX0", "index0" }, { "PORT", "name" }, { NULL, NULL },
};

/* The membership bit is ignored, as in the file. */
static bool parse_pkey(const char *word, uint64_t *pkey)
{
	bool is_key = parse_number(word, 0, UINT16_MAX, pkey);

	*pkey = is_key ? *pkey & PKEY_BASE_MASK : 0;
	return is_key;
}

static bool is_meant(const json_t *partition, const char *word)
{
	uint64_t pkey;

	if (!word)
		return true;
	return parse_pkey(word, &pkey)
		       ? g_ascii_strtoull(member_text_or(partition, "pkey", ""), NULL, 0) == pkey
		       : g_str_equal(member_text_or(partition, "name", ""), word);
}

static void print_tables(const json_t *partitions)
{
	json_auto_t *members = json_array();

	for (size_t i = 0; i < json_array_size(partitions); i++) {
		const json_t *partition = json_array_get(partitions, i);
		const json_t *own = json_object_get(partition, "members");

		for (size_t k = 0; k < json_array_size(own); k++) {
			json_t *member = json_array_get(own, k);

			json_object_set(member, "pkey", json_object_get(partition, "pkey"));
			if (!member_is_true(member, "matches_port"))
				json_object_set_new(member, "name", json_string("(no such port)"));
			json_array_append(members, member);
		}
	}
	print_table(partition_columns, partitions);
	if (!json_array_size(members))
		return;
	putchar('\n');
	print_table(member_columns, members);
}

int run_partition_show(const struct invocation *invocation)
{
	const char *word = invocation->operands[0];
	char *error = NULL;
	json_auto_t *all = ctl_call(invocation->socket_path, ctl_request("partitions"), &error);
	/* An older daemon gives no origin, and lists no members. */
	bool has_members = member_text(json_array_get(all, 0), "origin");
	json_auto_t *members = has_members ? ctl_call(invocation->socket_path,
						      ctl_request("partition_members"), &error)
					   : NULL;
	json_auto_t *shown = json_array(), *by_key = json_object();

	if (error)
		return ctl_fail(error);
	for (size_t i = 0; i < json_array_size(all); i++) {
		json_t *partition = json_array_get(all, i), *own = json_array();

		json_object_set_new(partition, "members", own);
		json_object_set(by_key, member_text_or(partition, "pkey", ""), own);
		if (is_meant(partition, word))
			json_array_append(shown, partition);
	}
	for (size_t i = 0; i < json_array_size(members); i++) {
		json_t *member = json_array_get(members, i);

		json_array_append(json_object_get(by_key, member_text_or(member, "pkey", "")),
				  member);
		json_object_del(member, "pkey");
	}
	if (word && !json_array_size(shown))
		return ctl_fail(g_strdup_printf("there is no partition \"%s\"", word));
	if (invocation->flags & FLAG_JSON)
		print_json(shown);
	else
		print_tables(shown);
	return EXIT_SUCCESS;
}

int run_partition_export(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *result =
		ctl_call(invocation->socket_path, ctl_request("partition_export"), &error);

	if (!result)
		return ctl_fail(error);
	fputs(member_text_or(result, "text", ""), stdout);
	return EXIT_SUCCESS;
}

/* What is no number goes as text, for the daemon to say what the valid values are. */
static void set_number(json_t *request, const char *name, const char *text)
{
	json_t *number = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

	if (text)
		json_object_set_new(request, name, number ? number : text_json(text));
}

/* Takes some of the words, and moves past them. */
static json_t *take_members(char ***words)
{
	json_t *members = json_array();

	for (unsigned names = 0; **words && names < NAMES_PER_REQUEST &&
				 json_array_size(members) + 7 * (size_t)names < GUIDS_PER_REQUEST;
	     (*words)++) {
		names += !starts_with(**words, "0x");
		json_array_append_new(members, text_json(**words));
	}
	return members;
}

static int give(const struct invocation *invocation, json_t *request, char **members)
{
	char **first = members;

	json_object_set_new(request, "verb", json_string(invocation->command));
	json_object_set_new(request, "index0", json_boolean(invocation->flags & FLAG_INDEX0));
	do {
		long done = members - first;
		char *error = NULL;

		json_object_set_new(request, "members", take_members(&members));

		json_auto_t *result =
			ctl_call(invocation->socket_path, json_incref(request), &error);

		if (result && edit_outcome_named(member_text(result, "outcome")))
			error = g_strdup(member_text_or(result, "why", "it is refused"));
		if (error && done)
			print_line("Done for the first %ld ports only.", done);
		if (error)
			return ctl_fail(error);
	} while (*members);
	print_line("Done.");
	return EXIT_SUCCESS;
}

int run_partition_create(const struct invocation *invocation)
{
	char **operands = invocation->operands;
	json_auto_t *request = ctl_request("partition");
	uint64_t pkey;

	if (!parse_pkey(operands[1], &pkey))
		return ctl_misused(
			g_strdup_printf("\"%s\" is not a P_Key, such as 0x10", operands[1]));
	json_object_set_new(request, "name", text_json(operands[0]));
	json_object_set_new(request, "pkey", json_integer((json_int_t)pkey));
	json_object_set_new(request, "ipoib", json_boolean(!(invocation->flags & FLAG_NO_IPOIB)));
	set_number(request, "mtu", flag_value(invocation, FLAG_MTU));
	set_number(request, "gbps", flag_value(invocation, FLAG_RATE));
	set_number(request, "sl", flag_value(invocation, FLAG_SL));
	return give(invocation, request, operands + 2);
}

int run_partition_change(const struct invocation *invocation)
{
	const char *word = invocation->operands[0];
	json_auto_t *request = ctl_request("partition");
	uint64_t pkey;

	if (parse_pkey(word, &pkey))
		json_object_set_new(request, "pkey", json_integer((json_int_t)pkey));
	else
		json_object_set_new(request, "name", text_json(word));
	return give(invocation, request, invocation->operands + 1);
}
