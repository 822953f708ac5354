#include "perfdata/decode.h"

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
	WORD = sizeof(uint64_t),
	BRANCH_SIZE = 24,
	BRANCH_COUNTERS = 1 << 19, /* a bit of branch_sample_type */
};

static inline uint64_t word_if(Cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

static void decode_counters(uint64_t format, Cursor *body, SampleExtras *extras)
{
	uint32_t times =
	    !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	uint64_t count = 1;
	if (format & PERF_FORMAT_GROUP) {
		count = cursor_u64(body);
		cursor_take_array(body, times, WORD);
		times = 0;
	}
	extras->id_offset = WORD * (1 + times);
	extras->counter_stride =
	    extras->id_offset + WORD * (!!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST));
	extras->counters = cursor_take_array(body, count, extras->counter_stride);
	extras->counter_count = extras->counters && format & PERF_FORMAT_ID ? count : 0;
}

/* The kernel's part comes first, so the user part need not be searched for markers. */
static inline void decode_chain(Cursor *body, Sample *sample, SampleExtras *extras)
{
	uint64_t count = cursor_u64(body);
	const uint8_t *at = cursor_take_array(body, count, WORD);
	if (!at || sample->in_guest)
		return;
	const uint8_t *end = at + count * WORD;
	if (count >= 2 && load_u64(end - 2 * WORD) == CONTEXT_USER_DEFERRED) {
		extras->is_deferred = true;
		extras->cookie = load_u64(end - WORD);
		end -= 2 * WORD;
	}
	uint64_t context = sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	while (at < end) {
		if (load_u64(at) >= PERF_CONTEXT_MAX) {
			context = load_u64(at);
			at += WORD;
		}
		if (context == PERF_CONTEXT_USER) {
			sample->user_chain = at;
			sample->user_depth = (end - at) / WORD;
			return;
		}
		const uint8_t *part = at;
		while (at < end && load_u64(at) < PERF_CONTEXT_MAX)
			at += WORD;
		if (context == PERF_CONTEXT_KERNEL) {
			sample->kernel_chain = part;
			sample->kernel_depth = (at - part) / WORD;
		}
	}
}

static void decode_branches(uint64_t branch_type, Cursor *body, Sample *sample)
{
	uint64_t count = cursor_u64(body);
	word_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	const uint8_t *branches = cursor_take_array(body, count, BRANCH_SIZE);
	if (branch_type & BRANCH_COUNTERS)
		cursor_take_array(body, count, WORD);
	if (branches && branch_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
		sample->lbr_calls = branches;
		sample->lbr_depth = count;
	}
}

static inline void decode_registers(uint64_t mask, Cursor *body, Sample *sample)
{
	uint64_t abi = cursor_u64(body);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->registers = cursor_take_array(body, __builtin_popcountll(mask), WORD);
	sample->register_mask = mask;
	sample->registers_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
}

static inline void decode_stack(Cursor *body, Sample *sample)
{
	uint64_t size = cursor_u64(body);
	if (!size)
		return;
	sample->stack = cursor_take(body, size);
	uint64_t valid = cursor_u64(body);
	sample->stack_size = MIN(valid, size);
	sample->stack_limit = size;
}

bool sample_decode(const EventLayout *layout, Record record, Sample *sample, SampleExtras *extras)
{
	const struct perf_event_attr *attr = &layout->attr;
	uint64_t type = attr->sample_type;
	unsigned mode = record_cpumode(record);
	Cursor body = record_body(record);
	*sample = layout->blank;
	*extras = (SampleExtras){0};
	sample->in_kernel = mode == PERF_RECORD_MISC_KERNEL;
	sample->in_guest = mode >= PERF_RECORD_MISC_HYPERVISOR;

	word_if(&body, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = word_if(&body, type & PERF_SAMPLE_IP);
	if (type & PERF_SAMPLE_TID) {
		sample->pid = (int32_t)cursor_u32(&body);
		sample->tid = (int32_t)cursor_u32(&body);
	}
	sample->time = word_if(&body, type & PERF_SAMPLE_TIME);
	word_if(&body, type & PERF_SAMPLE_ADDR);
	word_if(&body, type & PERF_SAMPLE_ID);
	word_if(&body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)cursor_u32(&body);
		cursor_u32(&body);
	}
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(&body);
	if (type & PERF_SAMPLE_READ)
		decode_counters(attr->read_format, &body, extras);
	if (type & PERF_SAMPLE_CALLCHAIN)
		decode_chain(&body, sample, extras);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(&body, cursor_u32(&body));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		decode_branches(attr->branch_sample_type, &body, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		decode_registers(attr->sample_regs_user, &body, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		decode_stack(&body, sample);
	return !body.failed;
}

bool deferred_chain_decode(const EventLayout *layout, Record record, DeferredChain *deferred)
{
	Cursor body = record_body(record);
	deferred->cookie = cursor_u64(&body);
	uint64_t count = cursor_u64(&body);
	deferred->chain = cursor_take_array(&body, count, WORD);
	deferred->depth = count;
	deferred->tid = -1;
	if (layout->attr.sample_id_all && layout->attr.sample_type & PERF_SAMPLE_TID) {
		cursor_u32(&body);
		deferred->tid = (int32_t)cursor_u32(&body);
	}
	return !body.failed;
}
