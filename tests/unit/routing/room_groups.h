/* Multicast groups in a room, and floods of the switches' own tables that judge their trees. */
#pragma once

#include "sm/model/registry.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/room.h"

#define SEEDS 60
#define GROUPS 4
#define SETTLE_US (30 * US_PER_MS)
/* Hosts with these LIDs join first and never leave. */
#define STAYS(target) ((target)->lid % 3 == 0)
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_HOST(host, room)                                                                      \
	for (const struct route_target *host =                                                     \
		     (room)->fabric->targets + (room)->fabric->switch_count;                       \
	     host < (room)->fabric->targets + (room)->fabric->target_count; host++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct room *room_with_multicast(struct route_plan *fabric, GRand *dice);
const struct member_record *room_membership(const struct room *room, unsigned index,
					    const struct route_target *host);
void room_join(struct room *room, unsigned index, const struct route_target *host,
	       uint8_t join_state);
void room_join_all(struct room *room, unsigned groups);
void room_leave_all(struct room *room, unsigned index);
bool room_forwards(const struct room *room, uint32_t at, unsigned index, unsigned port);
unsigned room_count_ports(const struct room *room, uint32_t at, unsigned index);
bool *room_flood_from(const struct room *room, unsigned index, const struct route_target *host);
bool room_reaches(const struct room *room, unsigned index, const struct route_target *from,
		  const struct route_target *to);
void assert_no_packet_circles(struct room *room);
void assert_those_that_stay_hear_each_other(struct room *room);
/* Every member reaches every member that listens, and no branch leads to nobody. */
void assert_tree_is_exact(const struct room *room, unsigned index);
void room_settle_and_check(struct room *room);
void room_churn(struct room *room);
/* As when the table of a switch that has just been switched on is read back. */
void room_find_rubbish_in(struct room *room, uint32_t at);
bool room_has_credit_loop(const struct room *room);
