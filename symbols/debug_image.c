#include "symbols/debug_image.h"

#include "base/cursor.h"
#include "base/parallel.h"

#include <libdeflate.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which Debian 12's elf.h lacks. */
enum {
	STORED = 0,
	ZLIB = ELFCOMPRESS_ZLIB,
	ZSTD = 2
};

/* Deflate cannot exceed 1032 to 1, and real DWARF stays under 30 with either method. */
enum {
	MAX_EXPANSION = 1100
};
#define MAX_SECTION_SIZE (UINT64_C(16) << 30)

/* The image is its headers, then the mapped file, then the inflated sections, each part aligned for
 * huge pages: they make the first touch of a large section several times cheaper. */
enum {
	HUGE_PAGE = 2 << 20
};

/* Largest first, so that the longest job starts first. */
static const struct {
	const char *name;
	SectionSet set;
} known[] = {
    {"info", SECTIONS_UNITS},   {"str", SECTIONS_UNITS},         {"line", SECTIONS_LINES},
    {"ranges", SECTIONS_UNITS}, {"rnglists", SECTIONS_UNITS},    {"abbrev", SECTIONS_UNITS},
    {"addr", SECTIONS_UNITS},   {"str_offsets", SECTIONS_UNITS}, {"line_str", SECTIONS_UNITS},
    {"types", SECTIONS_UNITS},  {"frame", SECTIONS_FRAME},
};

enum {
	KNOWN_COUNT = G_N_ELEMENTS(known)
};

typedef struct {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + KNOWN_COUNT];
	char names[(1 + KNOWN_COUNT) * 20];
} Headers;

typedef struct {
	size_t file_index; /* 0 if the file lacks it */
	uint32_t method;
	Cursor stored;
	uint64_t offset, size; /* in the image */
	bool damaged;
} Section;

struct DebugImage {
	uint8_t *bytes;
	size_t size;
	void *reservation;
	Section sections[KNOWN_COUNT];
};

static atomic_uint_fast64_t inflated_count;

uint64_t debug_image_inflated_count(void)
{
	return inflated_count;
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static bool read_compression_header(Section *section, const ElfFile *file, const ElfSection *found)
{
	Cursor *cursor = &section->stored;
	section->size = cursor_left(cursor);
	if (found->header.sh_flags & SHF_COMPRESSED) {
		bool wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
		section->method = wide ? (uint32_t)cursor_u64(cursor) : cursor_u32(cursor);
		section->size = wide ? cursor_u64(cursor) : cursor_u32(cursor);
		cursor_take(cursor, wide ? 8 : 4);
		if (section->method != ZLIB && section->method != ZSTD)
			return false;
	} else if (found->name[1] == 'z') {
		cursor_take(cursor, strlen("ZLIB"));
		section->method = ZLIB;
		section->size = GUINT64_FROM_BE(cursor_u64(cursor));
	}
	return !cursor->failed && section->size <= MAX_SECTION_SIZE &&
	       section->size / MAX_EXPANSION <= cursor_left(cursor);
}

static Section *wanted_section(DebugImage *image, const char *name, SectionSet wanted)
{
	if (!g_str_has_prefix(name, ".debug_") && !g_str_has_prefix(name, ".zdebug_"))
		return NULL;
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		if ((known[i].set & wanted) && strcmp(strchr(name, '_') + 1, known[i].name) == 0)
			return image->sections[i].file_index ? NULL : &image->sections[i];
	}
	return NULL;
}

/* Decides where each section goes, growing image->size. */
static bool plan_sections(DebugImage *image, const ElfFile *file, SectionSet wanted, GError **error)
{
	bool any = false;
	for (ElfSection found = {0}; elf_next_section(file->elf, &found);) {
		Section *section = wanted_section(image, found.name, wanted);
		const uint8_t *bytes = section ? elf_section_bytes(file->elf, &found) : NULL;
		if (!bytes)
			continue;
		any = true;
		section->file_index = elf_ndxscn(found.handle);
		section->stored = cursor_over(bytes, found.header.sh_size);
		if (!read_compression_header(section, file, &found))
			return fail(error, DBG_ERROR_INVALID, "%s is damaged or over 16 GiB", found.name);
		section->offset =
		    section->method == STORED ? HUGE_PAGE + found.header.sh_offset : image->size;
		if (section->method != STORED)
			image->size += round_up(section->size, 64);
	}
	return any || fail(error, DBG_ERROR_ABSENT, "it has no debug sections");
}

static bool map_image(DebugImage *image, const ElfFile *file, size_t file_size, GError **error)
{
	size_t inflated_start = HUGE_PAGE + round_up(file_size, HUGE_PAGE);
	void *reservation = mmap(NULL, image->size + HUGE_PAGE, PROT_READ | PROT_WRITE,
	                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (reservation == MAP_FAILED)
		return fail_errno(error, "cannot make room for its debug sections");
	image->reservation = reservation;
	image->bytes = (uint8_t *)round_up((uintptr_t)reservation, HUGE_PAGE);
	madvise(image->bytes + inflated_start, image->size - inflated_start, MADV_HUGEPAGE);
	if (mmap(image->bytes + HUGE_PAGE, file_size, PROT_READ | PROT_WRITE,
	         MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file->fd, 0) == MAP_FAILED)
		return fail_errno(error, "cannot map it");
	return true;
}

static void inflate_section(size_t index, unsigned lane G_GNUC_UNUSED, void *data)
{
	DebugImage *image = data;
	Section *section = &image->sections[index];
	if (section->method == STORED)
		return;
	uint8_t *out = image->bytes + section->offset;
	const uint8_t *in = section->stored.at;
	size_t in_size = cursor_left(&section->stored);
	if (section->method == ZSTD) {
		section->damaged = ZSTD_decompress(out, section->size, in, in_size) != section->size;
	} else {
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
		section->damaged = !inflater || libdeflate_zlib_decompress(inflater, in, in_size, out,
		                                                           section->size, NULL) != 0;
		libdeflate_free_decompressor(inflater);
	}
	inflated_count++;
}

/* The size of the field that an absolute relocation fills; 0 for any other kind. */
static size_t relocation_width(uint16_t machine, uint32_t type)
{
	if (machine == EM_X86_64)
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
	return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate_section(DebugImage *image, const Section *target, const ElfFile *file,
                             const ElfSection *relocations)
{
	ElfSymbols symbols = elf_symbols_at(file, relocations->header.sh_link);
	Elf_Data *data = elf_getdata(relocations->handle, NULL);
	GElf_Rela relocation;
	for (size_t i = 0; elf_relocation_get(data, i, &relocation); i++) {
		size_t width = relocation_width(file->header.e_machine, GELF_R_TYPE(relocation.r_info));
		GElf_Sym symbol;
		const char *name;
		if (width > target->size || relocation.r_offset > target->size - width ||
		    !elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol, &name))
			continue;
		uint64_t value = GUINT64_TO_LE(symbol.st_value + relocation.r_addend);
		memcpy(image->bytes + target->offset + relocation.r_offset, &value, width);
	}
}

static bool relocate(DebugImage *image, const ElfFile *file, GError **error)
{
	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return fail(error, DBG_ERROR_INVALID, "only x86-64 and aarch64 modules can be relocated");
	for (ElfSection found = {0}; elf_next_section(file->elf, &found);) {
		for (size_t i = 0; found.header.sh_type == SHT_RELA && i < KNOWN_COUNT; i++) {
			const Section *target = &image->sections[i];
			if (target->file_index && target->file_index == found.header.sh_info)
				relocate_section(image, target, file, &found);
		}
	}
	return true;
}

static void write_headers(DebugImage *image, const ElfFile *file)
{
	Headers *headers = (Headers *)image->bytes;
	size_t count = 2;
	char *name = headers->names + 1;
	headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
	                                    .sh_offset = offsetof(Headers, names),
	                                    .sh_size = sizeof headers->names};
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		if (!image->sections[i].file_index)
			continue;
		headers->sections[count++] = (Elf64_Shdr){.sh_name = name - headers->names,
		                                          .sh_type = SHT_PROGBITS,
		                                          .sh_offset = image->sections[i].offset,
		                                          .sh_size = image->sections[i].size};
		name = stpcpy(stpcpy(name, ".debug_"), known[i].name) + 1;
	}
	headers->file = (Elf64_Ehdr){.e_type = ET_DYN,
	                             .e_machine = file->header.e_machine,
	                             .e_version = EV_CURRENT,
	                             .e_shoff = offsetof(Headers, sections),
	                             .e_ehsize = sizeof(Elf64_Ehdr),
	                             .e_shentsize = sizeof(Elf64_Shdr),
	                             .e_shnum = count,
	                             .e_shstrndx = 1};
	memcpy(headers->file.e_ident, file->header.e_ident, EI_NIDENT);
	headers->file.e_ident[EI_CLASS] = ELFCLASS64; /* units state their own address size */
}

DebugImage *debug_image_load(const ElfFile *file, SectionSet wanted, GError **error)
{
	size_t file_size = 0;
	elf_rawfile(file->elf, &file_size);
	g_autoptr(DebugImage) image = g_new0(DebugImage, 1);
	image->size = HUGE_PAGE + round_up(file_size, HUGE_PAGE);
	if (!plan_sections(image, file, wanted, error) || !map_image(image, file, file_size, error))
		return NULL;

	parallel_for(KNOWN_COUNT, inflate_section, image);
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		if (image->sections[i].damaged) {
			g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID, ".debug_%s is damaged", known[i].name);
			return NULL;
		}
	}
	if (file->header.e_type == ET_REL && !relocate(image, file, error))
		return NULL;
	write_headers(image, file);
	return g_steal_pointer(&image);
}

void debug_image_free(DebugImage *image)
{
	if (image && image->reservation)
		munmap(image->reservation, image->size + HUGE_PAGE);
	g_free(image);
}

Dwarf *debug_image_open(const DebugImage *image)
{
	Elf *elf = elf_memory((char *)image->bytes, image->size);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

void debug_image_close(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);
	dwarf_end(dwarf);
	elf_end(elf);
}
