/*
 * The history on disk. All of this blocks, and runs on a worker.
 *
 * A line is the array [run, serial, time_us, head, level, event, text]. `run` is drawn by each
 * process, which numbers its own lines, so the two identify a line on either head.
 */
#pragma once

#include "sm/base/util.h"

#include <jansson.h>

#define HISTORY_FILE "history.db"
#define HISTORY_LAST_US INT64_C(253402300799000000) /* the end of the year 9999 */

enum {
	HISTORY_MAX_LINES = 200000,
	HISTORY_TEXT_MAX = 1024,
	HISTORY_PAGE_LINES = 256,
	LINE_TIME = 2, /* its index */
};

enum history_question {
	HISTORY_NOTHING,
	/*
	 * {file, after}: how far the other twin's file has been copied. Given a page whose lines
	 * have been written, it first notes that.
	 */
	HISTORY_PROGRESS,
	/* Given such a place in this file: {file, after, through, lines}. */
	HISTORY_PAGE,
	/* Given {since_us, until_us, last, names, heads}: the rows of `events`, as text. */
	HISTORY_ROWS,
};

/* Writes some lines, and then answers a question. The file is open only meanwhile. */
struct history_access {
	const char *path;
	unsigned max_lines;
	const json_t *lines, *given;
	enum history_question question;

	/* Results, to be freed. Rows include the lines that could not be written. */
	char *failure;
	json_t *answer;
	GString *rows;
};

void history_file_access(struct history_access *access);
