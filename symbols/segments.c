#include "symbols/segments.h"

void segments_read(Segments *segments, const ElfFile *file)
{
	GElf_Phdr header;
	bool first = true;
	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;
		/* The first segment holds the ELF header, so even a debug file has its offset right. */
		if (header.p_flags & PF_X)
			vector_push(segments, (Segment){header.p_vaddr, header.p_memsz, header.p_offset,
			                                header.p_filesz == header.p_memsz ||
			                                    (first && header.p_offset == 0) ||
			                                    header.p_filesz > header.p_memsz / 2});
		first = false;
	}
	/* Older versions of `perf inject -j` write files without segments. */
	for (size_t i = 0; first && i < file->code.count; i++) {
		ElfSection section;
		const GElf_Shdr *code = &section.header;
		if (elf_file_code_section(file, file->code.items[i].start, &section))
			vector_push(segments, (Segment){code->sh_addr, code->sh_size, code->sh_offset, true});
	}
}

/* Without an offset, a segment is known by its size: the loader maps it whole, in whole pages. */
static bool fit_by_size(const Segment *segment, const MapExtent *map, uint64_t *first_page)
{
	for (uint64_t page = 4096; page <= 65536; page *= 4) {
		*first_page = segment->address & -page;
		if (((segment->address + segment->size + page - 1) & -page) - *first_page == map->size)
			return true;
	}
	return false;
}

bool segments_address(const Segments *segments, const MapExtent *map, uint64_t ip,
                      uint64_t *address)
{
	uint64_t offset = ip - map->start + map->offset;
	size_t fits = 0;
	for (size_t i = 0; i < segments->count; i++) {
		const Segment *segment = &segments->items[i];
		uint64_t first_page;
		if (segment->has_offset && offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
		if (!segment->has_offset && fit_by_size(segment, map, &first_page)) {
			*address = ip - map->start + first_page;
			fits++;
		}
	}
	return fits == 1;
}
