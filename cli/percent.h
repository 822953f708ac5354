/* A percentage on the command line. */
#pragma once

/* From 0 to 100, with or without the sign. Anything else ends the program, naming the option. */
double parse_percent(const char *option, const char *text);
