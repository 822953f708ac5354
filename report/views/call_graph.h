/* Draws the call graph beneath a row, in each of perf's styles. */
#pragma once

#include "report/views/branches.h"

typedef struct CallGraph CallGraph;

CallGraph *call_graph_new(View *view, Rows *rows);
void call_graph_free(CallGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, call_graph_free)

void call_graph_write(CallGraph *graph, const Row *row);
