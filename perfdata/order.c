#include "perfdata/order.h"

enum {
	/* How many bytes may wait before the oldest record is released regardless. Round markers say
	 * when that is safe, so with them this only stops a runaway. Without them it must exceed the
	 * ring buffers that one thread of perf drained in turn. */
	WAITING_LIMIT_WITH_ROUNDS = 512 << 20,
	WAITING_LIMIT = 48 << 20,
};

typedef struct {
	uint64_t time;     /* of the record at `at` */
	uint64_t sequence; /* breaks ties, in the order of reading */
	const uint8_t *at, *end;
	Chunk *chunk; /* a reference */
} Run;

typedef struct {
	Input *input; /* NULL once it has ended */
	uint64_t latest_time;
} Stream;

struct Order {
	const EventTable *events;
	DescriptionHandler handler;
	void *handler_data;
	VECTOR(Stream) streams;
	Stream *current;
	uint64_t bytes_read, offset;
	bool any_cut;

	VECTOR(Run) heap; /* the earliest first */
	uint64_t run_count;
	uint64_t waiting_bytes, waiting_limit;
	uint64_t horizon;        /* records up to this time are complete */
	uint64_t previous_round; /* the latest time when the last round ended */
	Chunk *spent;            /* a finished run's reference, held for the record just returned */
};

Order *order_new(const EventTable *events, DescriptionHandler handler, void *data)
{
	Order *order = g_new(Order, 1);
	*order = (Order){
	    .events = events, .handler = handler, .handler_data = data, .waiting_limit = WAITING_LIMIT};
	return order;
}

void order_free(Order *order)
{
	if (!order)
		return;
	for (size_t i = 0; i < order->streams.count; i++)
		input_free(order->streams.items[i].input);
	for (size_t i = 0; i < order->heap.count; i++)
		chunk_unref(order->heap.items[i].chunk);
	chunk_unref(order->spent);
	vector_done(&order->streams);
	vector_done(&order->heap);
	g_free(order);
}

void order_add_input(Order *order, Input *input)
{
	vector_push(&order->streams, (Stream){.input = input});
}

uint64_t order_bytes_read(const Order *order)
{
	return order->bytes_read;
}

uint64_t order_offset(const Order *order)
{
	return order->offset;
}

static inline bool run_precedes(const Run *a, const Run *b)
{
	return a->time < b->time || (a->time == b->time && a->sequence < b->sequence);
}

static void push_run(Order *order, Run run)
{
	if (run.at == run.end)
		return;
	run.sequence = order->run_count++;
	chunk_ref(run.chunk);
	order->waiting_bytes += run.end - run.at + sizeof run;
	vector_reserve(&order->heap, 1);
	Run *runs = order->heap.items;
	size_t place = order->heap.count++;
	for (; place > 0 && run_precedes(&run, &runs[(place - 1) / 2]); place = (place - 1) / 2)
		runs[place] = runs[(place - 1) / 2];
	runs[place] = run;
}

static inline void sink_first_run(Order *order)
{
	Run *runs = order->heap.items;
	for (size_t place = 0, child; (child = 2 * place + 1) < order->heap.count; place = child) {
		child += child + 1 < order->heap.count && run_precedes(&runs[child + 1], &runs[child]);
		if (!run_precedes(&runs[child], &runs[place]))
			break;
		Run later = runs[place];
		runs[place] = runs[child];
		runs[child] = later;
	}
}

/* A build-id record keeps its place after the record before it. */
static inline uint64_t time_of(const Order *order, Record record, uint64_t previous)
{
	return record_type(record.bytes) == RECORD_BUILD_ID ? previous
	                                                    : event_table_time(order->events, record);
}

static void retire_first_run(Order *order)
{
	Run *first = order->heap.items;
	order->waiting_bytes -= first->end - first->at + sizeof *first;
	chunk_unref(order->spent);
	order->spent = first->chunk;
	*first = order->heap.items[--order->heap.count];
}

bool order_next(Order *order, Record *record, Chunk **chunk)
{
	while (order->heap.count) {
		Run *first = order->heap.items;
		if (first->time > order->horizon && order->waiting_bytes <= order->waiting_limit)
			break;
		Record taken = record_at(first->at, first->end);
		*record = taken;
		*chunk = first->chunk;
		first->at += taken.size;
		order->waiting_bytes -= taken.size;
		Record following = record_at(first->at, first->end);
		if (taken.size && following.size)
			first->time = time_of(order, following, first->time);
		else
			retire_first_run(order);
		sink_first_run(order);
		if (taken.size)
			return true;
	}
	return false;
}

/* Queues records up to the window's end or one that is not ordered, which it returns. */
static Record queue_runs(Order *order, Stream *stream)
{
	Input *input = stream->input;
	const uint8_t *at = input->at, *end = input->end;
	Run run = {.at = at, .chunk = input->chunk};
	uint64_t previous = 0, latest = stream->latest_time;
	Record record;
	for (; (record = record_at(at, end)).size; at += record.size) {
		uint32_t type = record_type(at);
		if (type >= RECORD_FIRST_USER_TYPE && type != RECORD_BUILD_ID)
			break;
		record_prefetch_ahead(record);
		uint64_t time = time_of(order, record, previous);
		if (time < previous || at == run.at) {
			run.end = at;
			push_run(order, run);
			run.at = at;
			run.time = time;
		}
		previous = time;
		latest = MAX(latest, time);
	}
	run.end = input->at = at;
	push_run(order, run);
	stream->latest_time = latest;
	return record;
}

/* A record of this round may still be older than some of the last, but not than any before. */
static void finish_round(Order *order, const Stream *stream)
{
	if (order->streams.count > 1)
		return;
	order->horizon = order->previous_round;
	order->previous_round = stream->latest_time;
	order->waiting_limit = WAITING_LIMIT_WITH_ROUNDS;
}

static InputStatus read_stream(Order *order, Stream *stream, int wait_ms, GError **error)
{
	Input *input = stream->input;
	if (!record_at(input->at, input->end).size)
		return input_fill(input, wait_ms, error);
	Record record = queue_runs(order, stream);
	if (!record.size)
		return INPUT_MORE;
	if (record_is_compressed(record)) {
		if (input->is_decompressed)
			return INPUT_DAMAGED;
		stream->input = input_decompressing(input);
		return INPUT_MORE;
	}
	if (record_type(record.bytes) == RECORD_FINISHED_ROUND)
		finish_round(order, stream);
	else if (!order->handler(record, order->handler_data))
		return INPUT_DAMAGED;
	input_skip_record(input, record);
	return INPUT_MORE;
}

static Stream *stream_furthest_behind(Order *order)
{
	Stream *behind = NULL;
	for (size_t i = 0; i < order->streams.count; i++) {
		Stream *stream = &order->streams.items[i];
		if (stream->input && (!behind || stream->latest_time < behind->latest_time))
			behind = stream;
	}
	return behind;
}

void order_cut_input(Order *order)
{
	order->any_cut = true;
	g_clear_pointer(&order->current->input, input_free);
}

InputStatus order_read(Order *order, int wait_ms, GError **error)
{
	Stream *stream = order->current = stream_furthest_behind(order);
	if (!stream) {
		order->horizon = UINT64_MAX;
		return order->heap.count ? INPUT_MORE : order->any_cut ? INPUT_CUT : INPUT_END;
	}
	uint64_t before = input_offset(stream->input);
	InputStatus status = read_stream(order, stream, wait_ms, error);
	order->offset = input_offset(stream->input);
	order->bytes_read += order->offset - before;
	if (status != INPUT_END && status != INPUT_CUT)
		return status;
	order->any_cut |= status == INPUT_CUT;
	g_clear_pointer(&stream->input, input_free);
	return INPUT_MORE;
}
