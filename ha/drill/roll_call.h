/* Asks the old master's SA for each thing that hosts have registered, and then the new one's. */
#pragma once

#include "ha/drill/scene.h"

/* Starts the first round. */
struct roll_call *roll_call_new(struct scene *scene);
void roll_call_free(struct roll_call *call);

/* Starts the second. */
void roll_call_verify(struct roll_call *call);
bool roll_call_is_idle(const struct roll_call *call);
/* The SA did not answer, and the round was given up. */
bool roll_call_met_silence(const struct roll_call *call);

/* Returns whether the response was ours. */
bool roll_call_receive(struct roll_call *call, const struct mad_header *header, bool timed_out);
