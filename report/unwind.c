#include "report/unwind.h"

#include "base/cursor.h"
#include "symbols/host.h"

enum {
	LBR_ENTRY_SIZE = 24,
	TRAMPOLINE_ALIGNMENT = 16, /* glibc's */
};

typedef struct {
	SiteCache *cache;
	const Sample *sample;
	FrameList *frames;
	size_t limit; /* on frames->sites.count */
} Walk;

const Architecture *unwind_architecture(const char *arch)
{
	/* A recording that was cut short does not say, and was most likely made here. */
	if (!arch)
		arch = this_host()->names.machine;
	if (strcmp(arch, "x86_64") == 0)
		return &x86_64_architecture;
	return strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0 ? &aarch64_architecture
	                                                                  : NULL;
}

static inline Site *find(const Walk *walk, uint64_t ip, bool is_caller, bool in_kernel)
{
	const AddressSpace *space = in_kernel ? walk->sample->kernel_maps : walk->sample->user_maps;
	return site_find(walk->cache, walk->sample->in_guest ? NULL : space, ip, is_caller, in_kernel);
}

/* False once there is no room for more. */
static inline bool add(Walk *walk, Site *site, uint64_t ip)
{
	if (walk->frames->sites.count >= walk->limit)
		return false;
	vector_push(&walk->frames->sites, site);
	vector_push(&walk->frames->ips, ip);
	return true;
}

/* A handler returns to the first instruction of a trampoline, which made no call. */
static inline Site *site_to_show(const Walk *walk, Site *site, const UnwindRule *rule, uint64_t ip)
{
	return rule && rule->is_signal_frame ? find(walk, ip, false, false) : site;
}

/* In a recorded chain, CFI is worth reading only where a trampoline could start. */
static Site *find_caller(const Walk *walk, uint64_t ip, bool in_kernel)
{
	Site *site = find(walk, ip, true, in_kernel);
	const UnwindRule *rule = in_kernel || ip % TRAMPOLINE_ALIGNMENT ? NULL : site_rule(site, true);
	return site_to_show(walk, site, rule, ip);
}

static void add_chain(Walk *walk, const uint8_t *chain, uint32_t from, uint32_t to, bool in_kernel)
{
	for (uint32_t i = from; i < to; i++) {
		uint64_t ip = load_u64(chain + 8 * i);
		if (!add(walk, i > 0 ? find_caller(walk, ip, in_kernel) : find(walk, ip, false, in_kernel),
		         ip))
			return;
	}
}

/* False unless the sample has at least the program counter and the stack pointer. */
static bool read_registers(const Sample *sample, UnwindState *state)
{
	enum {
		PC = 64,
		NONE
	};
	static const uint8_t x86_64_numbers[] = {0,  3,    2,    1,    4,    5,    6,    7,
	                                         PC, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
	                                         8,  9,    10,   11,   12,   13,   14,   15};
	bool x86 = state->architecture == &x86_64_architecture;
	const uint8_t *word = sample->registers;
	bool has_pc = false;
	for (uint64_t mask = sample->register_mask; mask; mask &= mask - 1, word += 8) {
		unsigned bit = __builtin_ctzll(mask);
		unsigned number = x86 ? (bit < sizeof x86_64_numbers ? x86_64_numbers[bit] : NONE)
		                      : (bit < 32    ? bit
		                         : bit == 32 ? PC
		                                     : NONE);
		if (number == PC) {
			state->pc = load_u64(word);
			has_pc = true;
		} else if (number != NONE) {
			state->registers[number] = load_u64(word);
			state->known |= 1u << number;
		}
	}
	return has_pc && (state->known >> state->architecture->sp & 1);
}

static void add_unwound(Walk *walk, UnwindState *state, UnwindOutcome *outcome)
{
	state->stack = walk->sample->stack;
	state->stack_size = walk->sample->stack_size;
	state->stack_start = outcome->stack_bottom = state->registers[state->architecture->sp];

	UnwindResult result = UNWIND_MOVED;
	for (bool is_caller = false, first = true; result == UNWIND_MOVED; first = false) {
		Site *site = find(walk, state->pc, is_caller, false);
		/* What does not point into code is no return address, but a sign that the trail is lost. */
		if (!site->owner->mapped && !first)
			return;
		const UnwindRule *rule = site_rule(site, is_caller);
		if (!add(walk, site_to_show(walk, site, rule, state->pc), state->pc))
			return;
		outcome->stack_top = state->registers[state->architecture->sp];
		result = unwind_step(state, rule);
		is_caller = !rule || !rule->is_signal_frame;
	}
	/* A dump that stops short of its limit met a page that was not in memory, as during execve. */
	outcome->truncated =
	    result == UNWIND_TRUNCATED && state->stack_size == walk->sample->stack_limit;
	outcome->complete = result == UNWIND_COMPLETE;
}

/* An aarch64 function that has not saved the link register has no frame record yet, so the chain
 * misses its caller. */
static void add_leaf_caller(Walk *walk, const UnwindState *state)
{
	const Sample *sample = walk->sample;
	uint8_t link = state->architecture->link;
	const UnwindRule *rule =
	    site_rule(find(walk, load_u64(sample->user_chain), false, false), false);
	if (!rule || !(state->known >> link & 1) ||
	    rule->return_address.kind != RECOVER_FROM_REGISTER || rule->return_address.base != link)
		return;
	uint64_t caller = state->registers[link] & state->architecture->address_mask;
	if (sample->user_depth < 2 || load_u64(sample->user_chain + 8) != caller)
		add(walk, find(walk, caller, true, false), caller);
}

static void add_user_frames(Walk *walk, const Architecture *architecture, UnwindOutcome *outcome)
{
	const Sample *sample = walk->sample;
	bool has_registers = architecture && sample->registers && !sample->registers_32_bit;
	UnwindState state;
	if (has_registers) {
		state = (UnwindState){.architecture = architecture};
		if (read_registers(sample, &state) && sample->stack_limit > 0 && sample->user_depth <= 1) {
			add_unwound(walk, &state, outcome);
			return;
		}
	}
	add_chain(walk, sample->user_chain, 0, MIN(sample->user_depth, 1), false);
	if (sample->lbr_depth > 0) {
		if (sample->user_depth == 0 && !sample->in_kernel)
			add(walk, find(walk, sample->ip, false, false), sample->ip);
		for (uint32_t i = 0; i < sample->lbr_depth; i++) {
			uint64_t call = load_u64(sample->lbr_calls + LBR_ENTRY_SIZE * i);
			add(walk, find(walk, call, false, false), call);
		}
		return;
	}
	if (has_registers && architecture == &aarch64_architecture && sample->user_depth > 0)
		add_leaf_caller(walk, &state);
	add_chain(walk, sample->user_chain, 1, sample->user_depth, false);
}

UnwindOutcome unwind_sample(SiteCache *cache, const Architecture *architecture,
                            const Sample *sample, uint32_t max_depth, FrameList *frames)
{
	size_t first = frames->sites.count;
	Walk walk = {cache, sample, frames, first + max_depth};
	UnwindOutcome outcome = {0};
	Site *sampled = find(&walk, sample->ip, false, sample->in_kernel);
	if (sample->in_kernel && sample->kernel_depth == 0)
		add(&walk, sampled, sample->ip);
	if (!sample->in_guest) {
		add_chain(&walk, sample->kernel_chain, 0, sample->kernel_depth, true);
		add_user_frames(&walk, architecture, &outcome);
	}
	if (frames->sites.count == first)
		add(&walk, sampled, sample->ip);
	/* With precise events the registers are a little past the sampled address, which is what
	 * counts. */
	if (sample->ip != 0) {
		frames->sites.items[first] = sampled;
		frames->ips.items[first] = sample->ip;
	}
	outcome.depth = frames->sites.count - first;
	return outcome;
}
