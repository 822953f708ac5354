/* A recording as unwound, interned stacks: the one thing that views read.
 *
 * Pull samples with profile_next; reading, unwinding and indexing run ahead on all cores. Modules,
 * threads, stacks, locations and functions are dense indexes, numbered in the order in which they
 * are first met, so equal input gives equal numbers. Names are looked up in spare time, and else
 * when asked for, which may wait for an index. So a view that only sums should ask after the last
 * sample.
 *
 * One thread uses a profile. Strings last as long as it does. Pointers into its tables last until
 * the next call that can add to them. Names are raw: a view must escape them. */
#pragma once

#include "base/vector.h"
#include "perfdata/recording.h"
#include "symbols/object.h"

#define PROFILE_NONE UINT32_MAX

typedef VECTOR(uint32_t) NumberList;

/* The slot for `index` in a table that grows on demand, where new slots hold PROFILE_NONE. */
static inline uint32_t *number_list_slot(NumberList *list, size_t index)
{
	while (list->count <= index)
		vector_push(list, PROFILE_NONE);
	return &list->items[index];
}

typedef struct {
	bool no_inlines;
	bool no_demangle;
	bool with_lines;    /* fill in the frames' files and lines */
	uint32_t max_stack; /* real frames kept per sample, from the innermost; 0 for all */
} ProfileOptions;

/* An object that some frame lies in. Unmapped addresses have a kernel and a user "[unknown]". */
typedef struct {
	const char *path; /* as perf script prints it */
	const char *name; /* as perf report prints it: "libc.so.6", "[kernel.kallsyms]", "[ext4]" */
	BuildId id;
	bool in_kernel;
	Object *object; /* NULL if there is nothing to open */
	/* A map that it was seen in, for formats that want one. */
	uint64_t map_start, map_end, map_offset;
} Module;

/* A thread under one name: renaming it makes another. */
typedef struct {
	const char *comm;
	int32_t pid, tid;
} Thread;

/* A symbol, or a function inlined into one. An address without a symbol gets one of its own. */
typedef struct {
	const char *name; /* NULL if unknown; interned, so equal names are equal pointers */
	uint32_t module;
	uint32_t host; /* the symbol that it is inlined into, else itself */
	bool inlined;
	uint64_t start, size; /* the host's; if unknown, the address and 0 */
} Function;

typedef struct {
	uint32_t function;
	uint32_t line;    /* 0 if unknown */
	const char *file; /* NULL if unknown; interned */
} Frame;

typedef struct {
	uint64_t address; /* in the module's own terms; for a caller, the return address less one */
	uint32_t module;
	uint32_t first_frame, frame_count; /* private: see profile_frames */
} Location;

/* Stacks form a tree. A stack's caller always has a lower index. */
typedef struct {
	uint32_t caller; /* PROFILE_NONE for an outermost frame */
	uint32_t location;
} Stack;

typedef struct {
	uint64_t time, period;
	uint32_t event, thread;
	int32_t cpu;
	uint32_t stack;      /* its location is the sampled address */
	uint32_t depth;      /* at least 1 */
	bool truncated;      /* the stack outran the recorded dump */
	const uint64_t *ips; /* `depth` run-time addresses, innermost first, unadjusted */
} ProfileSample;

typedef struct {
	Recording *recording;
	VECTOR(Module) modules;
	VECTOR(Thread) threads;
	VECTOR(Stack) stacks;
	VECTOR(Location) locations;
	VECTOR(Function) functions;
	uint64_t sample_count, truncated_count;
	uint32_t suggested_dump_size; /* for --call-graph dwarf,SIZE; 0 if a larger one cannot help */
} Profile;

/* The recording and the locator must outlive the profile. */
Profile *profile_new(Recording *recording, const Locator *locator, const ProfileOptions *options);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* The next samples in time order, valid until the next call; there may be none on a quiet pipe.
 * False at the end, or with `error` set. */
bool profile_next(Profile *profile, const ProfileSample **samples, size_t *count, GError **error);

/* A location's frames, innermost first: the inlined ones, then the real one. */
const Frame *profile_frames(Profile *profile, uint32_t location, uint32_t *count);

/* The location of any address, sampled or not. */
uint32_t profile_location(Profile *profile, uint32_t module, uint64_t address);
