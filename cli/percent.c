#include "cli/percent.h"

#include "cli/command.h"

#include <string.h>

double parse_percent(const char *option, const char *text)
{
	char *end;
	double percent = g_ascii_strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
		command_usage_error("%s: '%s' is not a percentage from 0 to 100", option, text);
	return percent;
}
