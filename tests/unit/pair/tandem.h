/* A leader and a replica, with the link between them in the test's hands. */
#pragma once

#include "replication/leader.h"
#include "tests/unit/fake_platform.h"
#include "tests/unit/pair/line.h"

struct tandem {
	struct fake_platform *fake;
	struct state *state; /* the master's */
	struct leader *leader;
	struct replica *replica;
	struct line down, up;
};

void tandem_open_leader(struct tandem *tandem, struct position base);
struct tandem *tandem_new(unsigned size);
void tandem_begin_new_epoch(struct tandem *tandem);
void tandem_cut_link(struct tandem *tandem);
void tandem_free(struct tandem *tandem);
bool tandem_deliver(struct tandem *tandem, struct line *line);
void tandem_follow(struct tandem *tandem);
/* As a release that knows more fields of each kind, and one kind more, or else fewer of both. */
void tandem_follow_as_release(struct tandem *tandem, int newer_by);
bool tandem_is_following(const struct tandem *tandem);
/* One turn of both main loops. */
void tandem_turn(struct tandem *tandem);
void tandem_run(struct tandem *tandem, uint64_t duration_us);
void tandem_catch_up(struct tandem *tandem);
struct tandem *tandem_in_sync(unsigned size);
uint64_t tandem_count(const struct tandem *tandem, const char *name);
const char *tandem_mismatch(const struct tandem *tandem);
uint64_t tandem_change_something(struct tandem *tandem);

typedef struct tandem Tandem;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tandem, tandem_free)
