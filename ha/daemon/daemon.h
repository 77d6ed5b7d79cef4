/* A twin, and the world around it. */
#pragma once

#include "ha/daemon/command_line.h"
#include "ha/twin.h"
#include "sm/readers.h"

#define DAEMON_AWAITS_LINK_TEXT                                                                    \
	"waiting for a link on one of this machine's ports; to choose one, set guid and restart"

struct daemon {
	struct config *files;	     /* borrowed; a reload changes its contents */
	const struct config *config; /* what runs: twin_config, or those while there is no twin */
	const struct command_line *command_line; /* borrowed */
	struct runtime *runtime;
	uint64_t port_guid;
	struct twin *twin; /* NULL while we wait for a link to choose the port by */
	bool is_stopping;
	bool missed_hang_up; /* during that wait */
	char *failure;	     /* why the start cannot go on */
	int64_t started_at_s;

	struct event_loop *loop;
	struct log_file *log;
	struct recent_events *recent_events;
	struct history *history;
	struct history_exchange *history_exchange; /* NULL for a single SM */
	struct signals *signals;
	struct service_manager *service_manager;
	struct reloader *reloader;
	struct reload_plan *reload_plan; /* NULL unless a dry run is under way */
	struct forwarder *forwarder;
	struct peer_status *peer_status;
	struct drill_rpc *drill_rpc;
	struct drill *drill; /* drill_rpc.c's */
	struct state_dir *state_dir;
	struct store *store;
	struct control_socket *control;
	struct listing_queue *listing_queue;
	struct cabling_queue *cabling_queue;
	struct http_server *http;	  /* NULL without http_listen */
	struct api *api;		  /* NULL without api_listen */
	struct peer_connector *connector; /* NULL for a single SM */
	struct umad_port *port;
};

static inline struct twin_status daemon_status(const struct daemon *daemon)
{
	struct twin_status status;

	twin_get_status(daemon->twin, &status);
	return status;
}

/* NULL unless we are master or observe. */
static inline struct health *daemon_health(const struct daemon *daemon)
{
	const struct readers *readers = twin_readers(daemon->twin);

	return readers ? readers_health(readers) : NULL;
}

/* The same, and NULL without perfmgr. */
static inline const struct traffic *daemon_traffic(const struct daemon *daemon)
{
	const struct readers *readers = twin_readers(daemon->twin);

	return readers ? readers_traffic(readers) : NULL;
}

/* Claims the files, the sockets and the port. If it cannot, it says why and returns NULL. */
struct daemon *daemon_new(struct config *config, const struct command_line *command_line);
/*
 * Returns the exit status once the twin has stopped and its state is on disk. A start can still
 * fail here, after a wait for a link or at the guard, and then it says why.
 */
int daemon_run(struct daemon *daemon);
void daemon_stop(struct daemon *daemon, const char *reason);
void daemon_free(struct daemon *daemon);
