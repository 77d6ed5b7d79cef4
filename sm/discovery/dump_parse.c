/*
 * Lines of no known form are passed over, since sites save banners, prompts and warnings with a
 * dump. A damaged line is not lost by that: each cable is listed at both its ends.
 */
#include "sm/discovery/dump_parse.h"

#include "sm/discovery/dump.h"

#include <errno.h>
#include <string.h>

struct parser {
	struct source *source;
	struct dump *dump;
	struct dump_node *node; /* whose ports are being listed */
	struct node_info next;	/* from the lines above a node's heading */
	unsigned ports;
	bool has_warned;
	const char *tool; /* another one, whose output this seems to be */
	unsigned tool_line;
};

/* Each take_ function passes over blanks, and then over what it names if that comes next. */
static bool take(char **at, const char *text)
{
	*at += strspn(*at, BLANKS);
	if (!starts_with(*at, text))
		return false;
	*at += strlen(text);
	return true;
}

static bool take_number(char **at, unsigned base, uint64_t *number)
{
	*at += strspn(*at, BLANKS);
	if (!(base == 16 ? g_ascii_isxdigit(**at) : g_ascii_isdigit(**at)))
		return false;
	errno = 0;
	*number = g_ascii_strtoull(*at, at, base);
	return !errno;
}

static bool take_port_number(char **at, uint64_t *number)
{
	return take(at, "[") && take_number(at, 10, number) && take(at, "]");
}

/* What may follow a port's number: its label on a chassis, and its GUID. */
static bool take_port_guid(char **at, uint64_t *guid)
{
	uint64_t label;

	if (take(at, "[ext") && !(take_number(at, 10, &label) && take(at, "]")))
		return false;
	return !take(at, "(") || (take_number(at, 16, guid) && take(at, ")"));
}

static const char *take_id(char **at)
{
	char *closing = take(at, "\"") ? strchr(*at, '"') : NULL, *id = *at;

	if (!closing)
		return NULL;
	*closing = '\0';
	*at = closing + 1;
	return id;
}

/* "lid 4 lmc 0", if that comes next. An adapter that no SM has met may have LID 65535. */
static bool take_lid(const struct parser *parser, char **at, struct dump_port *port)
{
	uint64_t lid = 0, lmc = 0;

	if (take(at, "lid ") && (!take_number(at, 10, &lid) || lid > UINT16_MAX))
		return SOURCE_FAIL(parser->source, "a LID must be a number from 0 to 65535");
	if (take(at, "lmc ") && (!take_number(at, 10, &lmc) || lmc > 7))
		return SOURCE_FAIL(parser->source, "an LMC must be a number from 0 to 7");
	port->lid = lid;
	port->lmc = lmc;
	return true;
}

/* A description is not escaped, so it runs to the last quote. Versions before 2007 had none. */
static bool parse_node_comment(const struct parser *parser, char *text, struct dump_node *node)
{
	char *closing = take(&text, "\"") ? strrchr(text, '"') : NULL;
	char *rest = closing ? closing + 1 : text;
	char *port0 = node->record.info.type == NODE_SWITCH ? g_strrstr(rest, " port 0 ") : NULL;
	const char *end = closing ? closing : port0 ? port0 : text + strlen(text);

	memcpy(node->record.description, text, MIN(end - text, NODE_DESCRIPTION_SIZE));
	if (!port0)
		return true;
	node->record.switch_info.enhanced_port0 = closing && take(&rest, "enhanced");
	port0 += strlen(" port 0 ");
	return take_lid(parser, &port0, node->ports);
}

static enum node_type take_node_type(char **at)
{
	if (take(at, "Switch"))
		return NODE_SWITCH;
	if (take(at, "Ca") || take(at, "Hca"))
		return NODE_CA;
	return take(at, "Rt") ? NODE_ROUTER : 0;
}

/* "S-0002c90300000001" */
static uint64_t guid_in_id(const char *id)
{
	uint64_t guid;

	return strlen(id) == 18 && id[1] == '-' && parse_hex(id + 2, 1, UINT64_MAX, &guid) ? guid
											   : 0;
}

static bool add_node(struct parser *parser, enum node_type type, uint64_t ports, char *rest)
{
	const char *id = take_id(&rest);
	struct node_info info = parser->next;

	if (!id)
		return SOURCE_FAIL(parser->source, "the line is cut short in the node's name");
	if (!ports || ports >= LFT_NO_ROUTE)
		return SOURCE_FAIL(parser->source, "a node must have from 1 to 254 ports");
	parser->next = (struct node_info){ 0 };
	parser->node = g_hash_table_lookup(parser->dump->nodes_by_id, id);
	if (parser->node)
		return SOURCE_FAIL(parser->source,
				   QUOTED " is also on line %u: two nodes have one GUID, or the "
					  "file holds two dumps",
				   id, parser->node->line);
	parser->ports += ports + 1;
	if (parser->ports > DUMP_MAX_PORTS)
		return SOURCE_FAIL(parser->source,
				   "the nodes are over the limit of %u ports in all",
				   DUMP_MAX_PORTS);

	struct dump_node *node = parser->node = g_new0(struct dump_node, 1);

	node->line = parser->source->line;
	node->id = id;
	node->ports = g_new0(struct dump_port, ports + 1);
	node->ports->line = node->line;
	node->ports->guid = info.port_guid;
	node->record.guid = info.node_guid ? info.node_guid : guid_in_id(id);
	node->record.info = (struct node_info){ .type = type,
						.port_count = ports,
						.system_guid = info.system_guid,
						.device_id = info.device_id,
						.vendor_id = info.vendor_id };
	g_ptr_array_add(parser->dump->nodes, node);
	g_hash_table_insert(parser->dump->nodes_by_id, (void *)id, node);
	if (take(&rest, "#") && (guid_in_id(id) || strchr(rest, '"')))
		return parse_node_comment(parser, rest, node);
	/* A net file names a node by its description. */
	memcpy(node->record.description, id, strnlen(id, NODE_DESCRIPTION_SIZE));
	return true;
}

/* Such as 4xEDR. A version that does not know the width or the speed prints ?? or ??? for it. */
static bool is_rate(const char *word)
{
	size_t digits = strspn(word, "0123456789");

	return digits ? word[digits] == 'x' && strlen(word + digits) > 3 : starts_with(word, "??");
}

static bool parse_port_comment(const struct parser *parser, char *text, struct dump_port *port)
{
	if (parser->node->record.info.type != NODE_SWITCH && !take_lid(parser, &text, port))
		return false;

	char *closing = strrchr(text, '"');
	uint64_t vl_cap;

	for (char *rest = closing ? closing + 1 : text; *rest;) {
		const char *word = take_word(&rest);

		if (closing && is_rate(word))
			port->rate = word;
		else if (starts_with(word, "v=") && parse_number(word + 2, 1, 5, &vl_cap))
			port->vl_cap = vl_cap;
	}
	return true;
}

static bool add_port(struct parser *parser, uint64_t number, char *rest)
{
	const struct source *source = parser->source;
	struct dump_node *node = parser->node;
	struct dump_port port = { .line = source->line, .number = number };
	uint64_t far_number;

	if (!take_port_guid(&rest, &port.guid) || !(port.far_id = take_id(&rest)) ||
	    !take_port_number(&rest, &far_number) || !take_port_guid(&rest, &port.far_guid))
		return SOURCE_FAIL(source, "the line is damaged or cut short: expected [PORT] "
					   "\"NODE\"[PORT]");
	if (!node)
		return SOURCE_FAIL(source, "a port with no Switch, Ca or Rt line above it");
	if (!number || number > node->record.info.port_count)
		return SOURCE_FAIL(source, QUOTED " has no port %" PRIu64 ": line %u gives it %u",
				   node->id, number, node->line, node->record.info.port_count);
	if (!far_number || far_number >= LFT_NO_ROUTE)
		return SOURCE_FAIL(source, "a cable cannot end at port %" PRIu64, far_number);
	port.far_number = far_number;

	struct dump_port *listed = &node->ports[number];

	if (listed->line)
		return SOURCE_FAIL(source, "port %u of " QUOTED " is also on line %u", port.number,
				   node->id, listed->line);
	*listed = port;
	rest = strchr(rest, '#');
	return !rest || parse_port_comment(parser, rest + 1, listed);
}

/* The lines above a node's heading, such as "devid=0x1021". Others with a = are passed over. */
static bool parse_identifier(struct parser *parser, char *line)
{
	struct node_info *next = &parser->next;
	char *at = line;
	uint64_t vendor = next->vendor_id, device = next->device_id, *value = &next->node_guid;

	if (take(&at, "vendid="))
		value = &vendor;
	else if (take(&at, "devid="))
		value = &device;
	else if (take(&at, "sysimgguid="))
		value = &next->system_guid;
	else if (!take_node_type(&at) || !take(&at, "guid="))
		return true;
	if (!take_number(&at, 16, value) || !take_port_guid(&at, &next->port_guid) ||
	    (*at && *at != '#' && !g_ascii_isspace(*at)) || vendor >> 24 || device >> 16)
		return SOURCE_FAIL(parser->source,
				   QUOTED " is cut short, or is no hexadecimal number of its size",
				   line);
	next->vendor_id = vendor;
	next->device_id = device;
	parser->node = NULL;
	return true;
}

static void parse_origin(const struct parser *parser, char *at)
{
	uint64_t node, port;

	if (take(&at, "Initiated from node") && take_number(&at, 16, &node) && take(&at, "port") &&
	    take_number(&at, 16, &port))
		parser->dump->origin_guid = port;
}

static void note_other_line(struct parser *parser, const char *line)
{
	static const struct {
		const char *mark, *tool;
	} tools[] = {
		{ "==(", "iblinkinfo" },
		{ "' - '", "ibnetdiscover --ports" },
		{ " devid 0x", "ibnetdiscover --list" },
		{ "\t: 0x", "ibnodes, ibswitches or ibhosts" },
		{ "Unicast lids", "dump_fts" },
		{ "SystemGUID:", "OpenSM (subnet.lst)" },
		{ "ibdiagnet", "ibdiagnet" },
		{ "CA type:", "ibstat" },
	};

	if (!parser->has_warned && (strstr(line, "ibwarn:") || strstr(line, "; umad (DR path"))) {
		parser->has_warned = true;
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "ibnetdiscover met a fault, so the dump may lack nodes");
	}
	for (size_t i = 0; i < G_N_ELEMENTS(tools) && !parser->tool; i++)
		if (strstr(line, tools[i].mark)) {
			parser->tool = tools[i].tool;
			parser->tool_line = parser->source->line;
		}
}

static bool parse_line(struct parser *parser, char *line)
{
	char *at = line;
	enum node_type type = take_node_type(&at);
	uint64_t number;

	if (type && take_number(&at, 10, &number) && at[strspn(at, BLANKS)] == '"')
		return add_node(parser, type, number, at);
	at = line;
	/* A shell's "[1] 4711" is no port, and neither is the progress that --show prints. */
	if (take_port_number(&at, &number) && parser->dump->nodes->len && strpbrk(at, "(\""))
		return add_port(parser, number, at);
	if (*line == '#')
		parse_origin(parser, line + 1);
	else
		note_other_line(parser, line);
	return parse_identifier(parser, line);
}

static void free_node(void *node)
{
	g_free(((struct dump_node *)node)->ports);
	g_free(node);
}

bool dump_parse(struct source *source, struct dump *dump)
{
	struct parser parser = { .source = source, .dump = dump };

	*dump = (struct dump){ .nodes = g_ptr_array_new_with_free_func(free_node),
			       .nodes_by_id = g_hash_table_new(g_str_hash, g_str_equal) };
	for (char *line; (line = source_raw_line(source));)
		if (!parse_line(&parser, line))
			return false;
	dump->last_line = source->line;
	if (dump->nodes->len)
		return true;
	source->line = parser.tool_line;
	if (parser.tool)
		return SOURCE_FAIL(source,
				   "this looks like the output of %s; give that of ibnetdiscover "
				   "with no options",
				   parser.tool);
	return SOURCE_FAIL(source, "holds no nodes; expected the output of ibnetdiscover, with "
				   "lines such as: Switch 36 \"S-0002c90300000001\"");
}

void dump_clear(struct dump *dump)
{
	g_hash_table_unref(dump->nodes_by_id);
	g_ptr_array_unref(dump->nodes);
}
