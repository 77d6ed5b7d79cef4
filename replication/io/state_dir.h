/* The folder of the store, which one daemon at a time may hold. */
#pragma once

struct state_dir *state_dir_new(const char *path);
void state_dir_free(struct state_dir *dir);

const char *state_dir_path(const struct state_dir *dir);
/*
 * Creates and locks the folder, unless the one that the path names is held already. Returns NULL,
 * or what went wrong, to be freed.
 */
char *state_dir_hold(struct state_dir *dir);
