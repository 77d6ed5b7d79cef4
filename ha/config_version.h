/* The shared part of a configuration as bytes, and loading those off the main thread. */
#pragma once

#include "sm/base/runtime.h"
#include "sm/config/config.h"

GBytes *config_version_encode(const struct config *config);
/* Only the shared options are set. Returns NULL if the bytes are no configuration. */
struct config *config_version_decode(GBytes *bytes);

/*
 * Calls back with what config_version_decode gives, for the callee to free. If there is little to
 * decode, that is before this returns. *pending is set until then, and can cancel it.
 */
struct config_loading;
void config_version_load(struct runtime *runtime, GBytes *bytes, struct config_loading **pending,
			 void (*loaded)(void *context, struct config *shared), void *context);
/* Does nothing to NULL. */
void config_loading_cancel(struct config_loading **pending);
