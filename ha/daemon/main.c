#include "ha/daemon/daemon.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * Goes on in a child, and returns the descriptor for finish_detaching. The parent waits for that,
 * so a start that fails still ends in a message on the terminal and a failing exit status.
 */
static int begin_detaching(void)
{
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	char started;

	if (child < 0)
		err(EXIT_FAILURE, "cannot detach");
	if (child) {
		close(ends[1]);
		_exit(read(ends[0], &started, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	close(ends[0]);
	setsid();
	return ends[1];
}

static void finish_detaching(int parent)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	if (write(parent, "", 1) < 0)
		warn("cannot tell the parent process");
	close(parent);
}

int main(int argc, char **argv)
{
	struct command_line *command_line;
	int status;
	struct config *config = command_line_start(argc, argv, &command_line, &status);

	if (!config)
		return status;

	int parent = config->daemon ? begin_detaching() : -1;
	struct daemon *daemon = daemon_new(config, command_line);

	status = daemon ? EXIT_SUCCESS : EXIT_FAILURE;
	if (daemon) {
		if (parent >= 0)
			finish_detaching(parent);
		status = daemon_run(daemon);
		daemon_free(daemon);
	}
	config_free(config);
	command_line_free(command_line);
	return status;
}
