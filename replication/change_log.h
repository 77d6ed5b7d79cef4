/* A master's recent changes, encoded, in batches. A change's index is the state's serial. */
#pragma once

#include "sm/model/state.h"

struct log_batch {
	uint64_t after, last; /* it holds the changes with after < index <= last */
	uint64_t begun_us;
	GByteArray *changes;
	bool is_sealed;
};

struct change_log {
	GQueue batches; /* oldest first */
	GHashTable *by_after;
	size_t size;
	uint64_t last;
};

void change_log_init(struct change_log *log, uint64_t index);
void change_log_clear(struct change_log *log);
void change_log_append(struct change_log *log, const struct change *change, uint64_t now_us);
/* The next change will start a batch. */
void change_log_seal(struct change_log *log);

/* The batch that follows an index, or NULL. It is sealed: later changes go into another. */
const struct log_batch *change_log_read(struct change_log *log, uint64_t after);
/* Whether all that follows an index can still be read. */
bool change_log_reaches(const struct change_log *log, uint64_t after);
/* When the change that follows an index was made, or NEVER if there is none. */
uint64_t change_log_time_after(const struct change_log *log, uint64_t after);

/* Keeps the log within bounds, which are wider for the changes that follow `needed_after`. */
void change_log_trim(struct change_log *log, uint64_t needed_after);
