/* Takes a change of a run-time partition to its own ports, once it is committed, with no sweep. */
#pragma once

#include "sm/model/partition_edit.h"
#include "sm/program/port_writer.h"

/* `why` is borrowed, and NULL exactly when the edit is granted. */
typedef void edit_done(void *context, enum edit_outcome outcome, const char *why);

/* The callback follows each edit that may have changed the permanent groups. */
struct partition_editor *partition_editor_new(struct subnet *subnet, struct port_writer *writer,
					      void (*groups_changed)(void *context), void *context);
/* Edits that are not yet committed end with EDIT_TRY_AGAIN. */
void partition_editor_free(struct partition_editor *editor);

/* Calls back exactly once, perhaps before it returns. */
void partition_editor_edit(struct partition_editor *editor, const struct partition_edit *edit,
			   edit_done *done, void *context);
bool partition_editor_is_idle(const struct partition_editor *editor);
