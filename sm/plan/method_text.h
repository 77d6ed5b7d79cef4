/* How the log, `status` and a plan word the way in which credit loops are ruled out. */
#pragma once

#include <glib.h>

/* `vl_shortage` says why no second VL is used, or is NULL. Free the result. */
static inline char *routing_method_text(const char *method, const char *vl_shortage)
{
	return vl_shortage ? g_strconcat(method, ", on one VL since ", vl_shortage, NULL)
			   : g_strdup(method);
}
