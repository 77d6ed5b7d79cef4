/* Creates and deletes multicast groups. */
#pragma once

#include "sm/sa/request.h"

void groups_open(struct sa *sa);
void groups_close(struct sa *sa);

/* Gives the group an MLID and announces it. NULL, with an alarm, if no MLID is left. */
const struct group *groups_create(struct sa *sa, const struct sa_member_record *parameters);
/* Whether a port has so many groups to itself that the MLIDs left are kept for the others. */
bool groups_refuse_more_to(struct sa *sa, const struct endport *port);
/*
 * Creates, updates and retires the permanent groups, and updates those modelled on them. One that
 * exists keeps its MLID and members.
 */
void groups_configure(struct sa *sa);
void groups_note_change(struct sa *sa, const struct change *change);
/* A port could not join a group that does not exist. If IPoIB cannot start, that is an alarm. */
void groups_note_missing(struct sa *sa, const struct endport *port, struct gid mgid);
/* By the MGID that a client knows it by, which consolidate_ipv6_snm_req may map to another. */
const struct group *groups_find(const struct sa *sa, struct gid mgid);
/* The partition that an MGID of IPoIB or rdma_cm names, without the membership bit. Zero if it
 * names none. */
uint16_t groups_ip_partition(struct gid mgid);
/* Whether the group stands for many MGIDs. */
bool groups_is_shared(const struct sa *sa, const struct group *group);
