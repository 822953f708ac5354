#include "symbols/debug_image.h"

#include "base/cursor.h"
#include "base/parallel.h"
#include "symbols/inflater.h"

#include <dwarf.h>
#include <stdatomic.h>
#include <sys/mman.h>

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

/* The image is its headers, a slot of further headers for each lane, the mapped file, and then the
 * inflated sections. */
enum {
	LARGEST_PAGE = 64 << 10,
	SLOT_SIZE = 2 * PATH_MAX,
	FILE_START = LARGEST_PAGE + PARALLEL_MAX_WIDTH * SLOT_SIZE
};

/* How far a thread inflates beyond its own needs, so that the others seldom wait for it. */
enum {
	READ_AHEAD = 2 << 20
};

static const struct {
	const char *name;
	SectionSet set;
} known[] = {
    {"info", SECTIONS_UNITS},  {"abbrev", SECTIONS_UNITS},      {"str", SECTIONS_UNITS},
    {"line", SECTIONS_LINES},  {"ranges", SECTIONS_UNITS},      {"rnglists", SECTIONS_UNITS},
    {"addr", SECTIONS_UNITS},  {"str_offsets", SECTIONS_UNITS}, {"line_str", SECTIONS_UNITS},
    {"types", SECTIONS_UNITS}, {"frame", SECTIONS_FRAME},
};

enum {
	INFO,
	ABBREV,
	KNOWN_COUNT = G_N_ELEMENTS(known),
	FRAME = KNOWN_COUNT - 1
};

typedef struct {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + KNOWN_COUNT];
	char names[(1 + KNOWN_COUNT) * 20];
} Headers;

typedef struct {
	size_t file_index; /* 0 if the file lacks it */
	uint32_t method;
	uint64_t stored_offset, stored_size; /* in the image, as are these: */
	uint64_t offset, size;
	Inflater *inflater;
	_Atomic uint64_t available; /* 0 if it is damaged */
} Section;

struct DebugImage {
	uint8_t *bytes;
	size_t size;
	GElf_Ehdr file_header;
	Section sections[KNOWN_COUNT];
	bool streamed;
	pthread_mutex_t lock; /* guards the inflater of a streamed .debug_info */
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

static bool read_compression_header(Section *section, const ElfFile *file, const ElfSection *found,
                                    Cursor *cursor)
{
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
		Cursor stored = cursor_over(bytes, found.header.sh_size);
		if (!read_compression_header(section, file, &found, &stored))
			return fail(error, DBG_ERROR_INVALID, "%s is damaged or over 16 GiB", found.name);
		section->stored_offset = FILE_START + found.header.sh_offset + (stored.at - bytes);
		section->stored_size = cursor_left(&stored);
		section->offset = section->method == STORED ? section->stored_offset : image->size;
		if (section->method != STORED)
			image->size += round_up(section->size, 64);
	}
	return any || fail(error, DBG_ERROR_ABSENT, "it has no debug sections");
}

static bool map_image(DebugImage *image, const ElfFile *file, size_t file_size, GError **error)
{
	int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_NORESERVE;
	void *bytes = mmap(NULL, image->size, access, flags | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return fail_errno(error, "cannot make room for its debug sections");
	image->bytes = bytes;
	if (mmap(image->bytes + FILE_START, file_size, access, flags | MAP_FIXED, file->fd, 0) ==
	    MAP_FAILED)
		return fail_errno(error, "cannot map it");
	return true;
}

static void inflate_to(DebugImage *image, Section *section, uint64_t offset)
{
	if (section->method != STORED && !section->inflater) {
		section->inflater =
		    inflater_new(section->method == ZSTD, image->bytes + section->stored_offset,
		                 section->stored_size, image->bytes + section->offset, section->size);
		inflated_count++;
	}
	section->available =
	    section->inflater ? inflater_advance(section->inflater, offset) : section->size;
}

static void inflate_section(size_t index, unsigned lane G_GNUC_UNUSED, void *data)
{
	DebugImage *image = data;
	inflate_to(image, &image->sections[index],
	           index == INFO && image->streamed ? READ_AHEAD : UINT64_MAX);
}

bool debug_image_reach(DebugImage *image, uint64_t offset, bool read_ahead)
{
	Section *info = &image->sections[INFO];
	offset = MIN(offset, info->size);
	uint64_t ahead = read_ahead ? MIN(offset + READ_AHEAD, info->size) : 0;
	if (info->available < offset) {
		LOCK_SCOPE(&image->lock);
		inflate_to(image, info, offset);
	}
	/* Piece by piece, to let in a thread that is waiting for less. */
	while (info->available >= MAX(offset, 1) && info->available < ahead &&
	       pthread_mutex_trylock(&image->lock) == 0) {
		inflate_to(image, info, info->available + 1);
		pthread_mutex_unlock(&image->lock);
	}
	return info->available >= offset;
}

void debug_image_release(DebugImage *image, uint64_t start, uint64_t end)
{
	const Section *info = &image->sections[INFO];
	const uint8_t *bytes = image->bytes + info->offset;
	if (image->streamed && start < end && end <= info->size)
		release_pages(bytes + start, bytes + end);
}

static uint64_t read_uleb128(Cursor *cursor)
{
	uint64_t value = 0;
	uint8_t byte = 0x80;
	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << (shift & 63);
	}
	return value;
}

/* Whether any kind of DIE can refer into another unit, as under LTO, dwz and type units. */
static bool units_are_linked(const DebugImage *image)
{
	const Section *abbreviations = &image->sections[ABBREV];
	Cursor cursor = cursor_over(image->bytes + abbreviations->offset, abbreviations->size);
	while (cursor_left(&cursor) > 0 && !cursor.failed) {
		if (read_uleb128(&cursor) == 0) /* the code; zero ends a unit's table */
			continue;
		read_uleb128(&cursor); /* the tag */
		cursor_u8(&cursor);    /* whether it has children */
		for (uint64_t name = 1, form = 1; name || form;) {
			name = read_uleb128(&cursor);
			form = read_uleb128(&cursor);
			if (form == DW_FORM_implicit_const)
				read_uleb128(&cursor);
			if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
				return true;
		}
	}
	return false;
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

/* Writes them at `start` in the image, for sections that lie beyond it. */
static void write_headers(DebugImage *image, size_t start, const Section *sections)
{
	Headers *headers = (Headers *)(image->bytes + start);
	*headers = (Headers){0};
	size_t count = 2;
	char *name = headers->names + 1;
	headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
	                                    .sh_offset = offsetof(Headers, names),
	                                    .sh_size = sizeof headers->names};
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		/* libdw refuses a file of strings alone, as a dwz alternate may be, so that gets a
		 * stand-in. */
		bool stands_in = i == FRAME && !sections[INFO].file_index && !sections[i].file_index;
		if (!sections[i].file_index && !stands_in)
			continue;
		headers->sections[count++] =
		    (Elf64_Shdr){.sh_name = name - headers->names,
		                 .sh_type = SHT_PROGBITS,
		                 .sh_offset = stands_in ? 0 : sections[i].offset - start,
		                 .sh_size = stands_in ? 1 : sections[i].size};
		name = stpcpy(stpcpy(name, ".debug_"), known[i].name) + 1;
	}
	headers->file = (Elf64_Ehdr){.e_type = ET_DYN,
	                             .e_machine = image->file_header.e_machine,
	                             .e_version = EV_CURRENT,
	                             .e_shoff = offsetof(Headers, sections),
	                             .e_ehsize = sizeof(Elf64_Ehdr),
	                             .e_shentsize = sizeof(Elf64_Shdr),
	                             .e_shnum = count,
	                             .e_shstrndx = 1};
	memcpy(headers->file.e_ident, image->file_header.e_ident, EI_NIDENT);
	headers->file.e_ident[EI_CLASS] = ELFCLASS64; /* units state their own address size */
}

DebugImage *debug_image_load(const ElfFile *file, SectionSet wanted, GError **error)
{
	size_t file_size = 0;
	elf_rawfile(file->elf, &file_size);
	g_autoptr(DebugImage) image = g_new0(DebugImage, 1);
	image->size = FILE_START + round_up(file_size, LARGEST_PAGE);
	pthread_mutex_init(&image->lock, NULL);
	if (!plan_sections(image, file, wanted, error) || !map_image(image, file, file_size, error))
		return NULL;

	image->streamed = (wanted & SECTIONS_STREAMED) && file->header.e_type != ET_REL;
	parallel_for(KNOWN_COUNT, inflate_section, image);
	if (image->streamed && units_are_linked(image)) {
		image->streamed = false;
		inflate_section(INFO, 0, image);
	}
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		if (image->sections[i].size > 0 && image->sections[i].available == 0) {
			g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID, ".debug_%s is damaged", known[i].name);
			return NULL;
		}
	}
	if (file->header.e_type == ET_REL && !relocate(image, file, error))
		return NULL;
	image->file_header = file->header;
	write_headers(image, 0, image->sections);
	return g_steal_pointer(&image);
}

void debug_image_free(DebugImage *image)
{
	if (!image)
		return;
	for (size_t i = 0; i < KNOWN_COUNT; i++)
		inflater_free(image->sections[i].inflater);
	if (image->bytes)
		munmap(image->bytes, image->size);
	g_free(image);
}

static Dwarf *open_at(const DebugImage *image, size_t start)
{
	Elf *elf = elf_memory((char *)image->bytes + start, image->size - start);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

Dwarf *debug_image_open(const DebugImage *image)
{
	return open_at(image, 0);
}

Dwarf *debug_image_open_with_unit(DebugImage *image, unsigned lane, struct iovec abbreviations,
                                  struct iovec unit)
{
	const struct iovec given[] = {[INFO] = unit, [ABBREV] = abbreviations};
	size_t start = LARGEST_PAGE + (size_t)lane * SLOT_SIZE, next = start + sizeof(Headers);
	g_assert(sizeof(Headers) + unit.iov_len + abbreviations.iov_len <= SLOT_SIZE);
	Section sections[KNOWN_COUNT];
	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		const Section *own = &image->sections[i];
		sections[i] = (Section){own->file_index, .offset = own->offset, .size = own->size};
		if (i < G_N_ELEMENTS(given)) {
			sections[i].offset = next;
			sections[i].size = given[i].iov_len;
			memcpy(image->bytes + next, given[i].iov_base, given[i].iov_len);
			next += given[i].iov_len;
		}
	}
	write_headers(image, start, sections);
	return open_at(image, start);
}

void debug_image_close(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);
	dwarf_end(dwarf);
	elf_end(elf);
}
