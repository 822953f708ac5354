/* From places in a mapped file to an ELF file's own addresses, and back. */
#pragma once

#include "symbols/elf_file.h"

/* A map as the kernel made it, before any later one took part of its range. */
typedef struct {
	uint64_t start, size, offset;
} MapExtent;

typedef struct {
	uint64_t address, size, offset;
	bool has_offset; /* a separate debug file keeps addresses, but mostly not offsets */
} Segment;

/* The executable segments. */
typedef VECTOR(Segment) Segments;

void segments_read(Segments *segments, const ElfFile *file);

/* False if no segment fits. */
bool segments_address(const Segments *segments, const MapExtent *map, uint64_t ip,
                      uint64_t *address);
