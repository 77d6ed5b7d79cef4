#include "sm/model/forced_link.h"

/* These are the defaults, and like zero they leave a port as it is. */
enum {
	ALL_WIDTHS = 255,
	ALL_SPEEDS = 15,
	ALL_EXTENDED_SPEEDS = 31,
};

enum {
	NO_EXTENDED_SPEEDS = 30
};

static struct link_modes port_supported(const struct port *port)
{
	return port_modes(&port->info, &management_port(port)->info);
}

struct link_modes link_supported(const struct port *port)
{
	struct link_modes near = port_supported(port), far = port_supported(port->far);

	return (struct link_modes){ near.widths & far.widths, near.speeds & far.speeds,
				    near.extended & far.extended, near.extended2 & far.extended2 };
}

static bool applies(unsigned option, unsigned all, unsigned supported)
{
	return option != all && option & supported;
}

static bool forces_any(const struct config *config)
{
	return applies(config->force_link_width, ALL_WIDTHS, UINT8_MAX) ||
	       applies(config->force_link_speed, ALL_SPEEDS, UINT8_MAX) ||
	       applies(config->force_link_speed_ext, ALL_EXTENDED_SPEEDS, UINT8_MAX);
}

struct link_modes link_allowed(const struct config *config, const struct port *port)
{
	struct link_modes modes = link_supported(port);

	if (applies(config->force_link_width, ALL_WIDTHS, modes.widths))
		modes.widths &= config->force_link_width;
	if (applies(config->force_link_speed, ALL_SPEEDS, modes.speeds))
		modes.speeds &= config->force_link_speed;
	if (config->force_link_speed_ext == NO_EXTENDED_SPEEDS)
		modes.extended = 0;
	else if (applies(config->force_link_speed_ext, ALL_EXTENDED_SPEEDS, modes.extended))
		modes.extended &= config->force_link_speed_ext;
	return modes;
}

static void enable(uint8_t *field, uint8_t enabled, uint8_t wanted)
{
	if (enabled != wanted)
		*field = wanted;
}

/* What we wrote for the last far end is lifted if it would leave this one nothing. */
static void force(uint8_t *field, uint8_t enabled, unsigned option, unsigned all, unsigned own,
		  unsigned both)
{
	if (applies(option, all, both))
		enable(field, enabled, own & option);
	else if (applies(option, all, own) && enabled == (own & option))
		enable(field, enabled, own);
}

/* A port refuses a Set that enables what it does not support. */
void link_force(const struct config *config, const struct port *port, struct port_info *set)
{
	if (!forces_any(config) || !port->far || node_is_aggregation_node(port->node) ||
	    node_is_aggregation_node(port->far->node))
		return;

	const struct port_info *held = &port->info;
	struct link_modes own = port_supported(port), both = link_supported(port);

	force(&set->width_enabled, held->width_enabled, config->force_link_width, ALL_WIDTHS,
	      own.widths, both.widths);
	force(&set->speed_enabled, held->speed_enabled, config->force_link_speed, ALL_SPEEDS,
	      own.speeds, both.speeds);
	/* Once extended speeds are off, the field may read as zero. */
	if (config->force_link_speed_ext != NO_EXTENDED_SPEEDS)
		force(&set->speed_ext_enabled, held->speed_ext_enabled,
		      config->force_link_speed_ext, ALL_EXTENDED_SPEEDS, own.extended,
		      both.extended);
	else if (both.extended && held->speed_ext_enabled)
		enable(&set->speed_ext_enabled, held->speed_ext_enabled, NO_EXTENDED_SPEEDS);
}
