/* A store in a folder of its own, and a small state to keep in it. */
#pragma once

#include "replication/io/store.h"
#include "tests/io/world.h"

#define PORT 0xfedc000000000001 /* negative, were it an SQLite integer */
#define SAMPLE_SIZE 8

/* One of each durable kind, children first. store-format-1.db holds exactly these. */
extern const struct change sample[SAMPLE_SIZE];

extern struct store_fixture {
	struct world *world;
	struct state_dir *dir;
	char *path, *log_path, *index_path;
	char *error; /* of the last open or write */
	struct store *store;
	struct state *state; /* as it was read */
	bool is_urgent;	     /* for the next writes */
} disk;

int set_up(void **fixture);
int tear_down(void **fixture);

void close_store(void);
void reopen(void);

bool write_changes(bool replaces_all, const struct change *changes, size_t count);
bool write_sample(void);
/* The term, and that many ports whose generation is the term. */
bool write_term(uint32_t term, unsigned ports);
bool is_intact(void);
void assert_holds_sample(void);

GBytes *contents(const char *file);
void put_contents(GBytes *bytes, size_t size);
