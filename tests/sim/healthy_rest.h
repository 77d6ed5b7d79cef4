/*
 * Promise 6. The healthy rest is what a head reaches without crossing a sick device. Each check
 * causes an event there, and requires that the rest is served within the time.
 */
#pragma once

#include "tests/sim/sim.h"

#define REPAIR_US MS(200)
#define HOST_UP_US MS(500)
#define NEW_GROUP_US MS(500)
#define SICK_ALARM_US SECONDS(5)

/*
 * What the rest may have to wait beyond those: one timeout for each switch that is not yet known
 * to take no Sets, and its SMPs for each slow one, since routes and trees still cross that.
 */
uint64_t sick_switches_cost_us(struct sim *sim);
/* How long the slowest agent takes over a full VL15 queue. It may pass for mute meanwhile. */
uint64_t longest_backlog_us(const struct sim *sim);

/* Whether it holds each head that is on and every healthy switch, even without that cable, if there
 * is one.
 */
bool rest_is_whole(struct sim *sim, const struct sim_port *without);
/* Chosen at random, or NULL: a cable between switches that the rest can spare; a host, not a head.
 */
struct sim_port *rest_pick_cable(struct sim *sim);
struct host *rest_pick_host(struct sim *sim);

/* Its hosts are Active, know the master, and reach each other by unicast and by broadcast. */
void expect_rest_served(struct sim *sim, uint64_t within_us);
void expect_repair(struct sim *sim, struct sim_port *cable, uint64_t within_us);
void expect_reboot(struct sim *sim, struct host *host, uint64_t within_us);
void expect_new_group(struct sim *sim, unsigned id, uint64_t within_us);
/* Its hosts reach the other twin, and none is told to reregister. Returns the old master. */
struct head *expect_takeover(struct sim *sim, void (*fail)(struct head *head), uint64_t within_us);

/* Whether the head has an alarm of that name which names the device. */
bool alarm_names(const struct head *head, const char *alarm, const struct device *device);
/* Each running twin names each sick device next to the rest, if an SMP has met its sickness. */
void expect_sick_named(struct sim *sim, uint64_t within_us);
/* Cures all, and requires that all settles and that the alarms about agents end. */
void expect_recovery(struct sim *sim);
