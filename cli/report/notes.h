/* The closing notes on standard error: what the output lacks, and what would mend it. */
#pragma once

#include "cli/report/arguments.h"

void print_closing_notes(View *view, const Arguments *arguments);
