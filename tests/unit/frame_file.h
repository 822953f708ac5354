/* Makes an ELF file whose .eh_frame describes one function, for the CFI tests and fuzzer. */
#pragma once

#include "symbols/elf_file.h"

enum {
	FUNCTION_START = 0x1000,
	FUNCTION_SIZE = 64
};

/* Code is aligned to 1 and data to -8. The function starts with the CFA at the stack pointer plus
 * 8, and the return address just below that; `instructions` go on from there. */
static inline ElfFile *frame_file_new(bool aarch64, bool is_signal_frame,
                                      const uint8_t *instructions, size_t size)
{
	typedef struct __attribute__((packed)) {
		Elf64_Ehdr header;
		Elf64_Shdr sections[3];
		char names[16];
		uint32_t cie_size, cie_id;
		uint8_t cie[16];
		uint32_t fde_size, to_cie;
		uint64_t start, length;
		uint8_t augmentation_size;
	} Head;
	uint8_t sp = aarch64 ? 31 : 7, link = aarch64 ? 30 : 16;
	size_t frames = offsetof(Head, cie_size), total = sizeof(Head) + size + sizeof(uint32_t);
	Head head = {
	    .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
	               .e_type = ET_EXEC,
	               .e_machine = aarch64 ? EM_AARCH64 : EM_X86_64,
	               .e_shoff = sizeof(Elf64_Ehdr),
	               .e_shentsize = sizeof(Elf64_Shdr),
	               .e_shnum = 3,
	               .e_shstrndx = 1},
	    .sections = {[1] = {.sh_type = SHT_STRTAB,
	                        .sh_offset = offsetof(Head, names),
	                        .sh_size = 16},
	                 [2] = {1, SHT_PROGBITS, .sh_offset = frames, .sh_size = total - frames}},
	    .names = "\0.eh_frame",
	    .cie_size = 4 + sizeof head.cie,
	    /* The augmentation is zS, or zL with "no LSDA"; both carry one byte. */
	    .cie = {1, 'z', is_signal_frame ? 'S' : 'L', 0, 1, 0x78, link, 1, 0xff, 0x0c, sp, 8,
	            0x80 | link, 1},
	    .fde_size = sizeof(Head) - offsetof(Head, to_cie) + size,
	    .to_cie = offsetof(Head, to_cie) - frames,
	    .start = FUNCTION_START,
	    .length = FUNCTION_SIZE,
	};
	uint8_t *bytes = g_malloc0(total);
	memcpy(bytes, &head, sizeof head);
	if (size > 0)
		memcpy(bytes + sizeof head, instructions, size);
	elf_version(EV_CURRENT);
	return elf_file_from_memory(bytes, total);
}
