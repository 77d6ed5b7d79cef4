/* Link speeds, the SA's rate codes, and the selectors with which a client asks for a value. */
#pragma once

#include "sm/mad/attributes.h"

enum {
	MTU_256 = 1,
	MTU_2048 = 4,
	MTU_4096 = 5,
	RATE_10_GBPS = 3,
};

/* Zero if there is no such code. The codes are not in order of speed. */
uint32_t rate_mbps(unsigned code);
/* The fastest code that is no faster than this, or zero. */
uint8_t rate_code(uint32_t mbps);
/*
 * What a link runs at, or zero if its width or speed is unknown to us. `end` holds the capability
 * masks: it is port 0 on a switch, and the port itself elsewhere.
 */
uint32_t link_mbps(const struct port_info *port, const struct port_info *end);
unsigned link_lanes(const struct port_info *port);

/* Sets of bits, as in PortInfo. */
struct link_modes {
	uint8_t widths, speeds, extended, extended2;
};

/* What a port supports. */
struct link_modes port_modes(const struct port_info *port, const struct port_info *end);
/* The Active fields of a port whose link has trained to the best of these. */
struct port_info link_at_best(struct link_modes modes);
/* The fastest code up to `code` that a port with these capabilities understands. */
uint8_t rate_known_to(uint8_t code, const struct port_info *end);

enum selector {
	SELECT_ABOVE,
	SELECT_BELOW,
	SELECT_EXACTLY,
	SELECT_BEST,
};

enum scale {
	SCALE_MTU,
	SCALE_RATE,
	SCALE_LIFE,
};

struct constraint {
	enum scale scale;
	enum selector selector;
	uint8_t code;
};

/* It applies only if the mask has both the selector's bit and the value's, which follows. */
static inline struct constraint constraint_if_given(uint64_t components, uint64_t selector,
						    struct constraint constraint)
{
	if (!(components & selector) || !(components & selector << 1))
		constraint.selector = SELECT_BEST;
	return constraint;
}

bool constraint_is_valid(struct constraint constraint);
bool constraint_is_met_by(struct constraint constraint, uint8_t code);
/* Lowers *code, the best to be had, as far as the constraint needs. Returns whether it is then met.
 */
bool constraint_apply(struct constraint constraint, uint8_t *code);

static inline unsigned mtu_bytes(uint8_t code)
{
	return 128U << code;
}
