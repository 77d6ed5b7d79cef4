/* The lines that wait for the history's file, and those who wait to read it. */
#pragma once

#include "ha/daemon/history/history_file.h"
#include "sm/base/log.h"

/* Lines are kept in memory until it is started, since the folder may be another daemon's. */
struct history *history_new(struct runtime *runtime, const char *state_dir);
void history_start(struct history *history);
/* Fails those who wait, and writes what is left. Free it once the loop has run out. */
void history_close(struct history *history);
void history_free(struct history *history);

/* Stamps and adds a line of our own, which it returns. The head's GUID may be zero. */
json_t *history_add(struct history *history, uint64_t head_guid, const struct log_line *line);
/* The line is borrowed. One that the file has already is left out. */
void history_add_copy(struct history *history, const json_t *line);

/* Takes `rows`. Either of them, or else `failure`, is there. */
typedef void history_answer(void *context, const json_t *answer, GString *rows,
			    const char *failure);

/* Takes `given`. Calls back once, perhaps before it returns. It sees every line added so far. */
void history_ask(struct history *history, enum history_question question, json_t *given,
		 history_answer *answered, void *context);
