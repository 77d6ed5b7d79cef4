/* Asks the old master's SA for each thing that hosts have registered, and then the new one's. */
#pragma once

#include "ha/drill/scene.h"

/* Starts the first round. */
struct inquiry *inquiry_new(struct scene *scene);
void inquiry_free(struct inquiry *inquiry);

/* Starts the second. */
void inquiry_verify(struct inquiry *inquiry);
bool inquiry_is_idle(const struct inquiry *inquiry);
/* The SA did not answer, and the round was given up. */
bool inquiry_met_silence(const struct inquiry *inquiry);
