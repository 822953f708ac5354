/* The code that a recording's processes and kernel had mapped.
 *
 * Everything here is immutable once a sample refers to it, lasts until the recording is closed, and
 * may be read from any thread. So a pointer identifies its contents, and can key a cache. */
#pragma once

#include "base/build_id.h"

typedef enum {
	MAPPED_FILE,
	MAPPED_VDSO,
	MAPPED_ANONYMOUS, /* JIT code: one per process, with the path /tmp/perf-PID.map */
	MAPPED_KERNEL,
	MAPPED_KERNEL_MODULE,
	MAPPED_KERNEL_SYMBOL, /* a BPF program or trampoline: `path` is its name */
} MappedKind;

/* One distinct file at one path: by build-id where there is one, else by device and inode. */
typedef struct {
	uint32_t index; /* dense, in order of appearance */
	MappedKind kind;
	const char *path; /* without " (deleted)" */
	BuildId id;       /* perhaps zero-padded; none if the recording leaves it in doubt */
	bool in_header;   /* listed in the build-id table */
	bool id_by_path; /* perf read the id from the path after recording, perhaps from another file */
	bool deleted;
	int32_t pid;                              /* of the first process to map it */
	uint64_t device, inode, inode_generation; /* all zero if not recorded; see makedev() */
	/* Wall-clock nanoseconds at its first map, on the evidence of RecordingInfo.recorded_at. */
	int64_t mapped_at;
	/* MAPPED_KERNEL: a symbol such as _text, and its address then; zero if that was hidden. */
	const char *reference_symbol;
	uint64_t reference_address;
} MappedObject;

/* `offset` is the file offset of `start`. A map that was trimmed keeps its first extent in
 * `whole_offset` and `whole_size`, from which a debug file alone can tell the segment. For the
 * kernel's image and anonymous memory, `offset` is the run-time address; modules start at 0. */
typedef struct {
	uint64_t start, end, offset;
	uint64_t whole_offset, whole_size;
	const MappedObject *object;
} Mapping;

/* The executable maps of one process, or of the kernel, at one moment. NULL is the empty space. */
typedef struct AddressSpace AddressSpace;

const Mapping *address_space_find(const AddressSpace *space, uint64_t address);

/* The lowest mapping that ends above `address`, for stepping through a space. */
const Mapping *address_space_next(const AddressSpace *space, uint64_t address);
