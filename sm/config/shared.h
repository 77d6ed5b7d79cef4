/* The part of a configuration that the twins share: its hash, and how two differ in it. */
#pragma once

#include "sm/config/config.h"

/* Equal when the meanings are. Defaults are left out, so a release that adds an option agrees. */
uint64_t config_shared_hash(const struct config *config);

/*
 * Makes a view of `local` with the shared options of `shared`. It borrows from both. A file that is
 * too long to share counts only if `local` has one of the same meaning.
 */
void config_overlay(struct config *view, const struct config *local, const struct config *shared);

/* A line for each shared option that differs, such as "lmc: 0 to 2". No line shows a key. */
GPtrArray *config_describe_changes(const struct config *from, const struct config *to);
/* The first option with this enum option_flag that differs, or NULL. */
const char *config_first_change(const struct config *from, const struct config *to, unsigned flag);
/* The path of a shared file that `to` did not find, though its rules are in `from`; or NULL. */
const char *config_lost_file(const struct config *from, const struct config *to);
