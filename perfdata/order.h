/* Puts the records of one or more inputs into time order.
 *
 * perf copies each CPU's ring buffer in turn, so its output is long runs that are already sorted.
 * This finds the runs and merges them, and stores nothing per record. Records without a time come
 * out ahead of all that are still waiting, in the order in which they were written. */
#pragma once

#include "perfdata/events.h"
#include "perfdata/input.h"

typedef struct Order Order;

/* Called, as soon as it is read, for each record of perf's own that describes the recording. It may
 * add events. False means that the record is damaged. */
typedef bool (*DescriptionHandler)(Record record, void *data);

Order *order_new(const EventTable *events, DescriptionHandler handler, void *data);
void order_free(Order *order);

/* Takes the input over. Add them all before reading. */
void order_add_input(Order *order, Input *input);

/* The next record and the chunk that it lies in, which last until the next call of either function.
 * False if none can be released until more is read. */
bool order_next(Order *order, Record *record, Chunk **chunk);

/* Reads on. INPUT_MORE means that order_next is worth trying again. An input that ends is no news
 * until all have, and every record has come out: then it is INPUT_END, or INPUT_CUT if any was. */
InputStatus order_read(Order *order, int wait_ms, GError **error);

/* Ends the input that has just been reported as damaged, as if it had been cut there. */
void order_cut_input(Order *order);

uint64_t order_bytes_read(const Order *order);

/* Where reading has got to in the input read last. */
uint64_t order_offset(const Order *order);
