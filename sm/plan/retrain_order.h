/* Which of the links that lag may be taken down next, and together. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/port_id.h"

enum {
	RETRAIN_HOSTS_AT_ONCE = 4
};

struct retrain_scope {
	struct port_id only; /* zero: every link. Port 0: all those of a switch */
	bool force;	     /* also those that the master reaches something by alone */
};

struct retrain_input {
	const struct config *config;
	const struct state *state;
	const struct port *own;
	struct retrain_scope scope;
	GTree *futile; /* both ends of the links whose retraining has failed */
};

struct retrain_choice {
	GPtrArray *links; /* const struct port: one end of each */
	GPtrArray *held;  /* if there is none: a text for each link that lags, with the reason */
};

struct retrain_choice retrain_choose(const struct retrain_input *input);
void retrain_choice_clear(struct retrain_choice *choice);
