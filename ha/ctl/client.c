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
	default:
		return g_strdup_printf("cannot talk to twinsm on %s: %s", path, g_strerror(cause));
	}
}

json_t *ctl_ask(const char *socket_path, const char *command, unsigned timeout_s, char **error)
{
	g_autofree char *request = g_strdup_printf("{\"command\":\"%s\"}\n", command);
	g_autoptr(GString) line = g_string_new(NULL);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int cause = fd < 0 ? errno : exchange(fd, socket_path, request, timeout_s, line);

	if (fd >= 0)
		close(fd);
	if (cause) {
		*error = explain(cause, socket_path, timeout_s);
		return NULL;
	}

	json_auto_t *answer = json_loadb(line->str, line->len, 0, NULL);
	json_t *result = json_object_get(answer, "result");

	if (!result)
		*error = g_strdup(member_text_or(answer, "error", "the answer is not twinsm's"));
	return json_incref(result);
}
