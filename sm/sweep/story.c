#include "sm/sweep/story.h"

#include "sm/base/log.h"
#include "sm/health/diagnosis.h"
#include "sm/model/names.h"
#include "sm/sweep/port_table.h"

LOG_EVENT(link_down, LEVEL_WARNING, 120);
LOG_EVENT(link_up, LEVEL_INFO, 120);
LOG_EVENT(link_slow, LEVEL_WARNING, 30);
LOG_EVENT(host_down, LEVEL_WARNING, 120);
LOG_EVENT(host_cut_off, LEVEL_WARNING, 20);
LOG_EVENT(host_up, LEVEL_INFO, 120);
LOG_EVENT(switch_down, LEVEL_WARNING, 120);
LOG_EVENT(switch_up, LEVEL_INFO, 120);

struct absence {
	uint64_t guid, since_us;
	uint16_t lid;
};

struct fallen_link {
	struct port_id ends[2];
};

struct story {
	const struct subnet *subnet;
	GHashTable *absences; /* of the ports whose going has been told */
	GArray *fallen_links; /* between switches, and not yet told */
	GTree *slow_links;
};

struct story *story_new(const struct subnet *subnet)
{
	struct story *story = g_new(struct story, 1);

	*story = (struct story){ subnet, guid_table_new(g_free),
				 g_array_new(FALSE, FALSE, sizeof(struct fallen_link)),
				 port_set_new() };
	return story;
}

void story_free(struct story *story)
{
	g_hash_table_unref(story->absences);
	g_array_unref(story->fallen_links);
	g_tree_unref(story->slow_links);
	g_free(story);
}

static struct name name_of(const struct story *story, const struct port *port)
{
	return port_name(story->subnet->config, port);
}

static bool is_in_service(const struct story *story, const struct port *port)
{
	const struct endpoint *endpoint = end_port(port)->endpoint;

	return endpoint && endpoint->fact.in_service &&
	       !g_hash_table_contains(story->absences, &endpoint->fact.guid);
}

/* Returns whether that is news. */
static bool begin_absence(struct story *story, const struct port *port)
{
	if (!is_in_service(story, port))
		return false;

	struct absence *absence = g_new(struct absence, 1);

	*absence = (struct absence){ port->guid, runtime_now_us(story->subnet->runtime),
				     port->endpoint->fact.lid };
	g_hash_table_insert(story->absences, &absence->guid, absence);
	return !link_quarantine(port);
}

static const struct port *lower_end(const struct port *port)
{
	return port->node->fact.guid <= port->far->node->fact.guid ? port : port->far;
}

void story_link_down(struct story *story, const struct port *port)
{
	const struct port *host = node_is_switch(port->node) ? port->far : port;
	struct fallen_link link = { { port_id_of(lower_end(port)),
				      port_id_of(lower_end(port)->far) } };

	g_tree_remove(story->slow_links, &link.ends[0]);
	if (node_is_switch(host->node)) {
		if (!link_quarantine(port))
			g_array_append_val(story->fallen_links, link);
	} else if (begin_absence(story, host)) {
		log_emit(story->subnet->runtime, &host_down,
			 "%s went down at %s; LID %u stays reserved for it",
			 name_of(story, host).text, name_of(story, host->far).text,
			 host->endpoint->fact.lid);
	}
}

void story_tell_links(struct story *story)
{
	const struct state *state = story->subnet->state;

	for (unsigned i = 0; i < story->fallen_links->len; i++) {
		const struct port_id *ends =
			g_array_index(story->fallen_links, struct fallen_link, i).ends;
		const struct port *one = state_port_by_id(state, ends[0]);
		const struct port *other = state_port_by_id(state, ends[1]);

		if (one && other && is_in_service(story, one) && is_in_service(story, other))
			log_emit(story->subnet->runtime, &link_down, "the link from %s to %s %s",
				 name_of(story, one).text, name_of(story, other).text,
				 one->far == other ? "went down and came back" : "is down");
	}
	g_array_set_size(story->fallen_links, 0);
}

void story_link_up(struct story *story, const struct port *port)
{
	if (node_is_switch(port->node) && far_switch(port) && is_in_service(story, port) &&
	    is_in_service(story, port->far) && !link_quarantine(port))
		log_emit(story->subnet->runtime, &link_up, "the link from %s to %s is up",
			 name_of(story, lower_end(port)).text,
			 name_of(story, lower_end(port)->far).text);
}

void story_port_unreachable(struct story *story, const struct port *port)
{
	if (begin_absence(story, port))
		log_emit(story->subnet->runtime, port->number ? &host_cut_off : &switch_down,
			 "%s %s; LID %u stays reserved for it", name_of(story, port).text,
			 port->number ? "is cut off" : "is off, or cut off",
			 port->endpoint->fact.lid);
}

void story_port_blank(struct story *story, const struct port *port)
{
	if (port->number)
		story_link_down(story, port);
	else if (begin_absence(story, port))
		log_emit(story->subnet->runtime, &switch_down, "%s has restarted",
			 name_of(story, port).text);
}

void story_port_in_service(struct story *story, const struct port *port, bool is_news)
{
	struct runtime *runtime = story->subnet->runtime;
	const struct absence *absence = g_hash_table_lookup(story->absences, &port->guid);

	if (!absence && !is_news)
		return;

	g_autoptr(GString) text = g_string_new(name_of(story, port).text);

	g_string_append(text, absence ? " is back" : " has joined");
	if (port->far)
		g_string_append_printf(text, " at %s", name_of(story, port->far).text);
	if (absence)
		g_string_append_printf(text, " after %.1f s",
				       (double)(runtime_now_us(runtime) - absence->since_us) /
					       US_PER_S);
	g_string_append_printf(text, ", with LID %u%s", port->info.lid,
			       absence && absence->lid == port->info.lid ? " as before" : "");
	if (!link_quarantine(port))
		log_emit(runtime, port->number ? &host_up : &switch_up, "%s", text->str);
	g_hash_table_remove(story->absences, &port->guid);
}

void story_check_speed(struct story *story, const struct port *port)
{
	g_autofree char *shortfall = link_shortfall(port);

	if (!shortfall)
		return;

	struct port_id id = port_id_of(lower_end(port));

	if (g_tree_lookup(story->slow_links, &id))
		return;
	port_set_add(story->slow_links, id);
	log_emit(story->subnet->runtime, &link_slow, "the link from %s to %s runs %s",
		 name_of(story, port).text, name_of(story, port->far).text, shortfall);
}
