#include "ha/daemon/json_members.h"
#include "ha/daemon/plan/report.h"
#include "sm/plan/method_text.h"
#include "sm/survey/guard.h"

enum {
	LINES_PER_LIST = 4
};

static bool is_from(const json_t *report, const char *source)
{
	return g_str_equal(member_text(report, "source"), source);
}

static const char *reload_headline_of(const json_t *report)
{
	if (member_text(report, "refusal"))
		return "NOT SAFE: the reload would be refused: ";
	return g_str_equal(member_text(report, "verdict"), "safe")
		       ? "SAFE: the reload would change no address, and take no partition from any "
			 "port."
		       : "NOT SAFE: the reload would be applied, and running traffic could break.";
}

static const char *headline_of(const json_t *report)
{
	const char *verdict = member_text(report, "verdict");

	if (g_str_equal(verdict, "refused"))
		return "NOT SAFE: twinsm would refuse a first start, unless given "
		       "--force_first_start.";
	if (g_str_equal(verdict, "disruptive"))
		return "NOT SAFE: twinsm would start, and running traffic could break.";
	if (member_number(json_object_get(report, "without"), "hosts_cut_off"))
		return "NOT SAFE without those parts: hosts would be cut off.";
	if (g_str_equal(verdict, "incomplete"))
		return "NOT SURE: no harm was found, but some nodes could not be read.";
	return is_from(report, "dump")
		       ? "SAFE as far as a dump shows: no LID would change, and the "
			 "routes are sound."
		       : "SAFE: a start would change no address, and take no "
			 "partition from any port.";
}

static void G_GNUC_PRINTF(3, 4) print_line(GString *out, const char *label, const char *format, ...)
{
	va_list arguments;

	g_string_append_printf(out, "%-12s", label);
	va_start(arguments, format);
	g_string_append_vprintf(out, format, arguments);
	va_end(arguments);
	g_string_append_c(out, '\n');
}

/* Of texts, or of objects with a text. */
static void print_list(GString *out, const char *label, const json_t *list, const char *if_empty)
{
	size_t count = json_array_size(list),
	       shown = count > LINES_PER_LIST ? LINES_PER_LIST - 1 : count;

	for (size_t i = 0; i < shown; i++) {
		const json_t *item = json_array_get(list, i);

		print_line(out, i ? "" : label, "%s",
			   member_text_or(item, "text", json_string_value(item)));
	}
	if (shown < count)
		print_line(out, "", "and %zu more, which --json lists", count - shown);
	if (!count && if_empty)
		print_line(out, label, "%s", if_empty);
}

static void print_fabric(GString *out, const json_t *report)
{
	long long tiers = member_number(report, "tiers");
	g_autofree char *shape = tiers ? g_strdup_printf("a fat tree of %lld tiers", tiers)
				       : g_strdup("not a fat tree");

	print_line(out, "Fabric", "%lld switches and %lld host ports; %s",
		   member_number(report, "switches"), member_number(report, "hosts"), shape);
	if (member_number(report, "unread_nodes"))
		print_line(out, "",
			   "%lld nodes did not answer; they are mute, or m_key is not theirs",
			   member_number(report, "unread_nodes"));
}

static void print_lids(GString *out, const json_t *report)
{
	const json_t *first = json_array_get(json_object_get(report, "changed_lids"), 0);

	if (first)
		print_line(out, "LIDs", "%lld would change, such as that of %s from %lld to %lld",
			   member_number(report, "lid_changes"), member_text(first, "name"),
			   member_number(first, "from"), member_number(first, "to"));
	else
		print_line(out, "LIDs", "none would change");
	if (member_number(report, "new_lids"))
		print_line(out, "", "%lld ports that are not up would be given theirs",
			   member_number(report, "new_lids"));
	if (member_number(report, "new_master_sm_lid"))
		print_line(out, "", "the master's own port would move to master_sm_lid %lld",
			   member_number(report, "new_master_sm_lid"));
}

static void print_ports(GString *out, const json_t *report)
{
	bool is_dump = is_from(report, "dump");

	print_list(out, "Ports", json_object_get(report, "port_changes"),
		   is_dump ? "the LMC stays" : "the prefix, LMC, partitions, MTUs and VLs stay");
	if (is_dump)
		print_line(out, "",
			   "a dump has no prefix, partitions, MTUs or routes; to compare "
			   "those, run --plan on the fabric");
	if (member_is_true(report, "writes_vl_tables"))
		print_line(out, "",
			   "every SL-to-VL and arbitration table would be written from the qos "
			   "options");
	if (member_number(report, "reregisters"))
		print_line(out, "Hosts", "%lld ports would be told to reregister, once",
			   member_number(report, "reregisters"));
}

static void print_groups(GString *out, const json_t *report)
{
	if (member_number(report, "changed_groups"))
		print_line(out, "Groups",
			   "%lld that are in use would go, or change and have their members "
			   "reregister",
			   member_number(report, "changed_groups"));
	else if (!member_number(report, "groups"))
		print_line(out, "Groups", "no partition has ipoib, so IPoIB would not work");
}

static void print_routes(GString *out, const json_t *report, const json_t *without)
{
	const json_t *changed = without ? json_object_get(without, "routes_changed_before")
					: json_object_get(report, "routes_changed");
	long long heaviest = without ? member_number(without, "heaviest_link_before")
				     : member_number(report, "heaviest_link");
	const char *engine = member_text(report, "engine");
	const char *method = member_text(report, "routing_method");

	if (!member_number(report, "tiers") && method) {
		g_autofree char *text =
			routing_method_text(method, member_text(report, "one_vl_because"));

		print_line(out, "Method", "%s", text);
	}
	if (!json_is_integer(json_object_get(report, "heaviest_link_now"))) {
		print_line(out, "Routes", "by %s, with %lld between hosts on the busiest link",
			   engine, heaviest);
		return;
	}
	print_line(out, "Routes", "%s would %s, moving %lld entries", engine,
		   member_is_true(report, "keeps_routes") ? "keep the live routes" : "route afresh",
		   json_integer_value(changed));
	print_line(out, "", "the busiest link has %lld routes between hosts now, and then %lld",
		   member_number(report, "heaviest_link_now"), heaviest);
	if (member_text(report, "routing_flaw_now"))
		print_line(out, "", "now: %s", member_text(report, "routing_flaw_now"));
}

static void print_failure(GString *out, const json_t *report, const json_t *without)
{
	print_list(out, "Without", json_object_get(without, "parts"), NULL);
	print_line(out, "", "%lld host ports are cut off, and the repair moves %lld entries",
		   member_number(without, "hosts_cut_off"),
		   member_number(report, "routes_changed"));
	print_line(out, "", "the busiest link then has %lld routes between hosts",
		   member_number(report, "heaviest_link"));
}

char *plan_summary(const json_t *report)
{
	GString *out = g_string_new(NULL);
	const json_t *without = json_object_get(report, "without");

	g_string_printf(out, "%s%s\n\n",
			is_from(report, "reload") ? reload_headline_of(report)
						  : headline_of(report),
			member_text_or(report, "refusal", ""));
	if (is_from(report, "reload"))
		print_list(out, "Changes", json_object_get(report, "changes"),
			   "none in the shared options");
	print_fabric(out, report);
	if (member_text(report, "untrusted_master"))
		print_line(out, "Master", GUARD_UNTRUSTED_MASTER_FORMAT,
			   member_text(report, "untrusted_master"));
	print_lids(out, report);
	print_ports(out, report);
	print_groups(out, report);
	print_routes(out, report, without);
	if (without)
		print_failure(out, report, without);
	if (!member_text(report, "routing_flaw"))
		print_line(out, "", "every LID is reached, with no credit loop; routed in %.0f ms",
			   json_number_value(json_object_get(report, "routing_ms")));
	print_list(out, "Alarms", json_object_get(report, "alarms"), NULL);
	print_list(out, "Cabling", json_object_get(report, "cabling"), "nothing odd");
	print_list(out, "Files", json_object_get(report, "warnings"), NULL);
	return g_string_free(out, FALSE);
}
