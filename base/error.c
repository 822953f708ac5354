#include "base/error.h"

#include <errno.h>

GQuark dbg_error_quark(void)
{
	return g_quark_from_static_string("dbgproxy");
}

void error_set_from_errno(GError **error, const char *format, ...)
{
	int cause = errno;
	va_list arguments;
	va_start(arguments, format);
	char *context = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error(error, DBG_ERROR, cause == ENOENT ? DBG_ERROR_ABSENT : DBG_ERROR_FAILED, "%s: %s",
	            context, g_strerror(cause));
	g_free(context);
	errno = cause;
}
