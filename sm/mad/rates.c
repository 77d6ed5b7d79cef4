#include "sm/mad/rates.h"

enum port_capability2 {
	CAP2_WIDTH_2X = 1 << 4,
	CAP2_HDR = 1 << 5,
	CAP2_NDR = 1 << 10,
	CAP2_EXTENDED_SPEEDS2 = 1 << 11,
};

static const struct {
	uint32_t mbps;
	uint16_t needs; /* a driver refuses a code that is newer than its adapter */
} rates[] = {
	[2] = { 2500, 0 },
	[3] = { 10000, 0 },
	[4] = { 30000, 0 },
	[5] = { 5000, 0 },
	[6] = { 20000, 0 },
	[7] = { 40000, 0 },
	[8] = { 60000, 0 },
	[9] = { 80000, 0 },
	[10] = { 120000, 0 },
	[11] = { 14000, 0 },
	[12] = { 56000, 0 },
	[13] = { 112000, 0 },
	[14] = { 168000, 0 },
	[15] = { 25000, 0 },
	[16] = { 100000, 0 },
	[17] = { 200000, 0 },
	[18] = { 300000, 0 },
	[19] = { 28000, CAP2_WIDTH_2X },
	[20] = { 50000, CAP2_WIDTH_2X | CAP2_HDR },
	[21] = { 400000, CAP2_HDR | CAP2_NDR },
	[22] = { 600000, CAP2_HDR | CAP2_NDR },
	[23] = { 800000, CAP2_NDR | CAP2_EXTENDED_SPEEDS2 },
	[24] = { 1200000, CAP2_NDR | CAP2_EXTENDED_SPEEDS2 },
	[25] = { 1600000, CAP2_EXTENDED_SPEEDS2 },
};

uint32_t rate_mbps(unsigned code)
{
	return code < G_N_ELEMENTS(rates) ? rates[code].mbps : 0;
}

uint8_t rate_code(uint32_t mbps)
{
	uint8_t best = 0;

	for (size_t code = 0; code < G_N_ELEMENTS(rates); code++)
		if (rates[code].mbps <= mbps && rates[code].mbps > rates[best].mbps)
			best = code;
	return best;
}

static uint16_t capabilities2(const struct port_info *end)
{
	return end->capabilities & CAP_MASK2 ? end->capabilities2 : 0;
}

uint8_t rate_known_to(uint8_t code, const struct port_info *end)
{
	while (rates[code].needs && !(rates[code].needs & capabilities2(end)))
		code = rate_code(rates[code].mbps - 1);
	return code;
}

/* The newest of the three speed fields that is in use wins. */
static uint32_t lane_mbps(const struct port_info *port, const struct port_info *end)
{
	static const uint32_t base[16] = { [1] = 2500, [2] = 5000, [4] = 10000 };
	static const uint32_t extended[16] = {
		[1] = 14000, [2] = 25000, [4] = 50000, [8] = 100000
	};
	static const uint32_t extended2[4] = { [1] = 200000 };
	unsigned active2 = port->speed_ext2 >> 5 & 3;

	if (active2 && capabilities2(end) & CAP2_EXTENDED_SPEEDS2)
		return extended2[active2];
	if (port->speed_ext_active && end->capabilities & CAP_EXTENDED_SPEEDS)
		return extended[port->speed_ext_active & 15];
	return base[port->speed_active & 15];
}

unsigned link_lanes(const struct port_info *port)
{
	static const uint8_t lanes[] = { [1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2 };

	return port->width_active < G_N_ELEMENTS(lanes) ? lanes[port->width_active] : 0;
}

uint32_t link_mbps(const struct port_info *port, const struct port_info *end)
{
	return link_lanes(port) * lane_mbps(port, end);
}

static uint8_t highest_bit(unsigned mask)
{
	while (mask & (mask - 1))
		mask &= mask - 1;
	return mask;
}

struct link_modes port_modes(const struct port_info *port, const struct port_info *end)
{
	return (struct link_modes){
		port->width_supported,
		port->speed_supported & 7,
		end->capabilities & CAP_EXTENDED_SPEEDS ? port->speed_ext_supported : 0,
		capabilities2(end) & CAP2_EXTENDED_SPEEDS2 ? port->speed_ext2 >> 3 & 3 : 0,
	};
}

struct port_info link_at_best(struct link_modes modes)
{
	return (struct port_info){
		/* 2x came last, and has the highest bit. */
		.width_active = highest_bit(modes.widths & (modes.widths & 0x0e ? 0x0e : 0x11)),
		.speed_active = highest_bit(modes.speeds),
		.speed_ext_active = highest_bit(modes.extended),
		.speed_ext2 = highest_bit(modes.extended2) << 5,
	};
}

static uint32_t magnitude(enum scale scale, uint8_t code)
{
	return scale == SCALE_RATE ? rate_mbps(code) : code;
}

static bool is_on_scale(enum scale scale, uint8_t code)
{
	if (scale == SCALE_MTU)
		return code >= MTU_256 && code <= MTU_4096;
	return scale == SCALE_LIFE || rate_mbps(code);
}

bool constraint_is_valid(struct constraint constraint)
{
	return constraint.selector == SELECT_BEST || is_on_scale(constraint.scale, constraint.code);
}

bool constraint_is_met_by(struct constraint constraint, uint8_t code)
{
	switch (constraint.selector) {
	case SELECT_ABOVE:
		return magnitude(constraint.scale, code) >
		       magnitude(constraint.scale, constraint.code);
	case SELECT_BELOW:
		return magnitude(constraint.scale, code) <
		       magnitude(constraint.scale, constraint.code);
	case SELECT_EXACTLY:
		return code == constraint.code;
	default:
		return true;
	}
}

bool constraint_apply(struct constraint constraint, uint8_t *code)
{
	uint32_t asked = magnitude(constraint.scale, constraint.code);
	bool can_be_had = magnitude(constraint.scale, *code) >= asked;

	if (can_be_had && constraint.selector == SELECT_EXACTLY)
		*code = constraint.code;
	else if (can_be_had && constraint.selector == SELECT_BELOW && asked)
		*code = constraint.scale == SCALE_RATE ? rate_code(asked - 1) : asked - 1;
	return is_on_scale(constraint.scale, *code) && constraint_is_met_by(constraint, *code);
}
