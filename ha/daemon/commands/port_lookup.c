#include "ha/daemon/commands/port_lookup.h"

#include "sm/model/names.h"

#include <string.h>

#define CANDIDATES_NAMED 4

enum likeness {
	UNLIKE,
	SAME_FIRST_WORD, /* Linux describes an adapter as "HOST DEVICE" */
	SAME_NAME,
};

/* On the raw description: node_name() for each of ten thousand nodes would stall the loop. */
static enum likeness liken(const struct config *config, const struct node *node, const char *words)
{
	char description[NODE_DESCRIPTION_SIZE + 1] = { 0 };
	const char *name = config_node_name(config, node->record.guid);
	size_t length = strlen(words);

	if (!name)
		name = g_strstrip(
			memcpy(description, node->record.description, NODE_DESCRIPTION_SIZE));
	if (!length || strncmp(name, words, length) != 0)
		return UNLIKE;
	if (!name[length])
		return SAME_NAME;
	return name[length] == ' ' ? SAME_FIRST_WORD : UNLIKE;
}

static void add_end_ports(GPtrArray *ports, const struct node *node)
{
	for (unsigned number = 0; number <= node->record.info.port_count; number++)
		if (node->ports[number].guid)
			g_ptr_array_add(ports, (void *)&node->ports[number]);
}

static void find_by_name(const struct config *config, const struct state *state, const char *words,
			 GPtrArray *ports)
{
	enum likeness best = SAME_FIRST_WORD;

	EACH_ITEM(const struct node, node, state->node_slots) {
		enum likeness likeness = node ? liken(config, node, words) : UNLIKE;

		if (likeness > best)
			g_ptr_array_set_size(ports, 0);
		best = MAX(best, likeness);
		if (likeness == best)
			add_end_ports(ports, node);
	}
}

bool parse_typed_number(const char *text, uint64_t *number)
{
	bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);

	return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, UINT64_MAX,
					  number, NULL);
}

bool parse_typed_guid(const char *text, uint64_t *guid)
{
	return !g_ascii_strncasecmp(text, "0x", 2) && parse_typed_number(text, guid) && *guid;
}

static void find_by_number(const struct state *state, const char *words, GPtrArray *ports)
{
	uint64_t number;

	if (!parse_typed_number(words, &number) || !number)
		return;

	const struct endport *endport =
		number <= LID_UNICAST_MAX ? state_endport_by_lid(state, number) : NULL;

	if (!endport)
		endport = state_endport_by_gid(state, number);
	if (endport)
		g_ptr_array_add(ports, endport->port);
	else if (state_node(state, number))
		add_end_ports(ports, state_node(state, number));
}

static GPtrArray *find(const struct config *config, const struct state *state, const char *words)
{
	GPtrArray *ports = g_ptr_array_new();

	find_by_number(state, words, ports);
	if (!ports->len)
		find_by_name(config, state, words, ports);
	return ports;
}

static GPtrArray *find_numbered(const struct config *config, const struct state *state,
				const char *words)
{
	const char *colon = strrchr(words, ':');
	GPtrArray *ports = g_ptr_array_new();
	const struct node *last = NULL;
	uint64_t number;

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT8_MAX, &number, NULL))
		return ports;

	g_autofree char *node_words = g_strndup(words, colon - words);
	g_autoptr(GPtrArray) end_ports = find(config, state, node_words);

	EACH_ITEM(const struct port, port, end_ports) {
		if (port->node != last && number <= port->node->record.info.port_count &&
		    (number || node_is_switch(port->node)))
			g_ptr_array_add(ports, &port->node->ports[number]);
		last = port->node;
	}
	return ports;
}

static char *explain_ambiguity(const struct config *config, const struct state *state,
			       const char *words, const GPtrArray *ports)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "\"%s\" fits %u ports:", words, ports->len);
	for (unsigned i = 0; i < MIN(ports->len, CANDIDATES_NAMED); i++)
		g_string_append_printf(
			text, "%s %s", i ? "," : "",
			guid_name(config, state, management_port(ports->pdata[i])->guid).text);
	g_string_append(text,
			ports->len > CANDIDATES_NAMED ? ", ...; give a GUID" : "; give a GUID");
	return g_string_free(text, FALSE);
}

const struct port *port_lookup(const struct config *config, const struct state *state,
			       const char *words, char **error)
{
	g_autoptr(GPtrArray) ports = find(config, state, words);

	if (!ports->len) {
		g_ptr_array_unref(ports);
		ports = find_numbered(config, state, words);
	}
	if (ports->len == 1)
		return ports->pdata[0];
	*error = ports->len ? explain_ambiguity(config, state, words, ports)
			    : g_strdup_printf("no port that is up has the name, LID or GUID \"%s\"",
					      words);
	return NULL;
}
