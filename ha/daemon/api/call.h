/*
 * One request to the API. The listener's thread reads it and writes its answer, and the main thread
 * serves it in between. Only one of them has it at a time.
 */
#pragma once

#include "ha/daemon/json_values.h"
#include "sm/config/api_users.h"
#include "sm/model/state.h"

enum {
	API_BODY_MAX = 256 << 10,
};

/* All is borrowed. What the request lacks is NULL. */
struct api_request {
	const char *method, *path, *authorization;
	const char *guids_data, *qos_conf, *sys_type; /* from the query */
	const char *body;
	size_t body_size;
};

enum api_subject {
	API_NOTHING, /* the request is at fault, and the call has its answer */
	API_VERSION,
	API_SM_CONF,
	API_PORTS,
	API_PARTITIONS,
	API_CHANGE,
};

struct api_call {
	char *line; /* the method and path, for the log */
	struct api_credentials credentials;
	enum api_subject subject;
	json_t *command;	   /* API_CHANGE: see partition_json.h */
	uint16_t pkey;		   /* API_PARTITIONS: zero for all */
	bool with_guids, with_qos; /* the same */

	unsigned status;
	char *error;	    /* unless the status is 200 */
	GString *text;	    /* the answer, unless that is to be made from... */
	GArray *partitions; /* ...these copies, which are struct partition */

	struct http_request *http; /* the listener's */
};

/* routes.c */

struct api_call *api_call_new(const struct api_request *request);
void api_call_free(struct api_call *call);
/* Replaces any earlier answer. */
void api_call_refuse(struct api_call *call, unsigned status, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* answers.c */

/* For all subjects that need only one look: not API_PORTS and API_CHANGE. */
void api_call_read(struct api_call *call, const struct config *config, const struct state *state);
/* Appends the rows of one node for API_PORTS. */
void api_list_ports(const struct config *config, const struct node *node, json_t *rows);
/* The body. This is the slow part, and needs no state. */
GString *api_call_take_answer(struct api_call *call);
