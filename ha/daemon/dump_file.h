/* A file with the output of ibnetdiscover, for `twinsm --plan` and `twinsmctl baseline load`. */
#pragma once

#include "sm/model/state.h"

/* As dump_read, with its warnings on standard error. Or returns NULL and sets *error, to be freed.
 */
struct state *dump_file_read(const char *path, const struct port **origin, char **error);
