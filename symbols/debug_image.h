/* The section loader: an ELF image in memory that holds only the wanted debug sections, ready to
 * use.
 *
 * Left to itself, libdw inflates every section that it knows, one after another, and applies no
 * relocations. Here plain sections are mapped, compressed ones are inflated on all cores, and a
 * kernel module's are relocated. Any number of libdw handles, one per thread, share the bytes. */
#pragma once

#include "symbols/elf_file.h"

#include <elfutils/libdw.h>
#include <sys/uio.h>

typedef struct DebugImage DebugImage;

typedef enum {
	SECTIONS_UNITS = 1, /* the DIEs, and the strings, addresses and ranges that they refer to */
	SECTIONS_LINES = 2,
	SECTIONS_FRAME = 4, /* .debug_frame */
	/* Leave .debug_info to be inflated as it is read, if its units can be read one at a time. */
	SECTIONS_STREAMED = 8,
} SectionSet;

/* Fails with DBG_ERROR_ABSENT if the file has none of them. The image does not need `file` after.
 */
DebugImage *debug_image_load(const ElfFile *file, SectionSet wanted, GError **error);
void debug_image_free(DebugImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugImage, debug_image_free)

/* A handle for one thread, to be closed before the image is freed. NULL if libdw refuses it. */
Dwarf *debug_image_open(const DebugImage *image);
/* The same, with these bytes in place of .debug_abbrev and .debug_info. Together they may take
 * PATH_MAX and a little more. A lane may have one such handle at a time. */
Dwarf *debug_image_open_with_unit(DebugImage *image, unsigned lane, struct iovec abbreviations,
                                  struct iovec unit);
void debug_image_close(Dwarf *dwarf);

/* Makes .debug_info readable up to an offset; `read_ahead` goes further if no other thread is at
 * it. False if it is damaged: then nothing that was read from it can be trusted. */
bool debug_image_reach(DebugImage *image, uint64_t offset, bool read_ahead);

/* Says that a part of .debug_info will not be read again, so that a streamed one can be freed. */
void debug_image_release(DebugImage *image, uint64_t start, uint64_t end);

/* How many sections this process has inflated. */
uint64_t debug_image_inflated_count(void);
