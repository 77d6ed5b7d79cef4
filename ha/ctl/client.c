#include "ha/ctl/ctl.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ANSWER_MAX (256U << 20)

/* Returns 0 or an errno. The timeout also covers a connect that finds the backlog full. */
static int exchange(int fd, const char *path, const char *request, unsigned timeout_s,
		    GString *answer)
{
	const struct timeval timeout = { .tv_sec = timeout_s };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char chunk[16384];
	ssize_t size;

	if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
		return ENAMETOOLONG;
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
	    connect(fd, (struct sockaddr *)&address, sizeof address) ||
	    send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		return errno;
	do {
		size = TEMP_FAILURE_RETRY(recv(fd, chunk, sizeof chunk, 0));
		if (size <= 0)
			return size ? errno : ECONNRESET;
		if (answer->len + size > ANSWER_MAX)
			return EMSGSIZE;
		g_string_append_len(answer, chunk, size);
	} while (chunk[size - 1] != '\n');
	return 0;
}

static char *explain(int cause, const char *path, unsigned timeout_s)
{
	switch (cause) {
	case ENOENT:
	case ECONNREFUSED:
		return g_strdup_printf("twinsm is not running: nothing listens on %s", path);
	case EAGAIN:
		return g_strdup_printf("twinsm has not answered on %s within %u s", path,
				       timeout_s);
	case ECONNRESET:
	case EPIPE:
		return g_strdup_printf("twinsm hung up on %s without an answer", path);
	case EACCES:
		return g_strdup_printf("only twinsm's user and group may use %s", path);
	default:
		return g_strdup_printf("cannot talk to twinsm on %s: %s", path, g_strerror(cause));
	}
}

static json_t *call(const char *socket_path, json_t *request, unsigned timeout_s, char **error)
{
	g_autofree char *request_text = json_dumps(request, JSON_COMPACT);
	g_autofree char *request_line = g_strconcat(request_text, "\n", NULL);
	g_autoptr(GString) line = g_string_new(NULL);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int cause = fd < 0 ? errno : exchange(fd, socket_path, request_line, timeout_s, line);

	if (fd >= 0)
		close(fd);
	if (cause) {
		*error = explain(cause, socket_path, timeout_s);
		errno = cause;
		return NULL;
	}

	json_auto_t *answer = json_loadb(line->str, line->len, 0, NULL);
	json_t *result = json_object_get(answer, "result");

	if (!result)
		*error = g_strdup(member_text_or(answer, "error", "the answer is not twinsm's"));
	errno = 0;
	return json_incref(result);
}

json_t *ctl_ask(const char *socket_path, json_t *request, char **error)
{
	json_auto_t *taken = request;

	return call(socket_path, taken, CTL_ANSWER_TIMEOUT_S, error);
}

json_t *ctl_call(const char *socket_path, json_t *request, char **error)
{
	json_auto_t *taken = request;
	/* A hung daemon would obey whenever it woke, so see first that it answers. */
	json_auto_t *status = ctl_ask(socket_path, ctl_request("status"), error);

	return status ? call(socket_path, taken, CTL_CALL_TIMEOUT_S, error) : NULL;
}

json_t *ctl_request(const char *command)
{
	return json_pack("{s:s}", "command", command);
}
