/* Asks the old master's SA for each thing that hosts have registered, and then the new one's. */
#pragma once

#include "ha/drill/env.h"

/* Starts the first round. */
struct sa_check *sa_check_new(struct drill_env *env);
void sa_check_free(struct sa_check *check);

/* Starts the second. */
void sa_check_verify(struct sa_check *check);
bool sa_check_is_idle(const struct sa_check *check);
/* The SA did not answer, and the round was given up. */
bool sa_check_timed_out(const struct sa_check *check);
