#include "sm/sa/request.h"

#include "sm/base/log.h"
#include "sm/model/names.h"

LOG_EVENT(sa_refused, LEVEL_WARNING, 6);

enum sa_status request_refuse(const struct request *request, enum sa_status status,
			      const char *format, ...)
{
	const struct sa *sa = request->sa;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *reason = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	log_emit(sa->runtime, &sa_refused, "%s is refused: %s",
		 guid_name(sa->config, sa->state, request->requester->record.guid).text, reason);
	return status;
}

enum sa_status request_check_constraints(const struct request *request, struct constraint mtu,
					 struct constraint rate)
{
	if (constraint_is_valid(mtu) && constraint_is_valid(rate))
		return SA_OK;
	return request_refuse(request, SA_INVALID, "there is no such MTU or rate code");
}

const struct endport *sa_find_port(const struct sa *sa, struct gid gid)
{
	if (gid.prefix != sa->config->subnet_prefix && gid.prefix != GID_LINK_LOCAL_PREFIX)
		return NULL;
	return state_endport_by_gid(sa->state, gid.guid);
}
