/* The small languages of perf's option values. Each parser exits on a wrong value, naming the
 * option and what it takes. */
#pragma once

#include "report/views/options.h"
#include "report/views/selection.h"

uint32_t parse_count(const char *option, const char *text);

/* Returns the word's position in the NULL-terminated list. Any start of a word will do. */
unsigned parse_choice(const char *option, const char *text, const char *const *words);

/* -g's value. Returns whether it named an order. */
bool parse_call_graph(const char *text, GraphOptions *graph);
void parse_sort(const char *text, ViewOptions *options);
unsigned parse_fields(const char *text, unsigned fields);

/* These add to what earlier uses of the option gave. */
void parse_names(const char *option, const char *text, GPtrArray **names);
void parse_ids(const char *option, const char *text, GPtrArray **ids);
void parse_cpus(const char *text, Intervals *cpus);
void parse_times(const char *text, Filters *filters);
