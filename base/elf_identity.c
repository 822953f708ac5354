#include "base/elf_identity.h"

#include "base/cursor.h"
#include "base/file.h"

#include <pthread.h>

enum {
	SMALL_FILE = 64 << 10
};

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static Elf *begin_elf(int fd, Elf_Cmd access)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);
	g_autoptr(Elf) elf = elf_begin(fd, access, NULL);
	return elf && elf_kind(elf) == ELF_K_ELF ? g_steal_pointer(&elf) : NULL;
}

Elf *elf_open(int fd)
{
	/* `perf inject -j` can make more tiny files than a process may have maps. */
	struct stat status;
	bool is_small = fstat(fd, &status) == 0 && status.st_size <= SMALL_FILE;
	g_autoptr(Elf) elf = begin_elf(fd, is_small ? ELF_C_READ : ELF_C_READ_MMAP);
	return elf && elf_cntl(elf, ELF_C_FDREAD) == 0 ? g_steal_pointer(&elf) : NULL;
}

bool elf_next_section(Elf *elf, ElfSection *section)
{
	size_t names;
	section->handle = elf_nextscn(elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header))
		return false;
	const char *name = elf_getshdrstrndx(elf, &names) == 0
	                       ? elf_strptr(elf, names, section->header.sh_name)
	                       : NULL;
	section->name = name ? name : "";
	return true;
}

static bool has_bytes(const ElfSection *section)
{
	return section->header.sh_type != SHT_NOBITS && section->header.sh_size > 0;
}

static bool fits(uint64_t offset, uint64_t size, uint64_t file_size)
{
	return offset <= file_size && size <= file_size - offset;
}

bool elf_find_section(Elf *elf, const char *name, ElfSection *section)
{
	for (*section = (ElfSection){0}; elf_next_section(elf, section);) {
		if (has_bytes(section) && strcmp(section->name, name) == 0)
			return true;
	}
	return false;
}

const uint8_t *elf_section_bytes(Elf *elf, const ElfSection *section)
{
	size_t file_size;
	const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
	if (!file || !has_bytes(section) ||
	    !fits(section->header.sh_offset, section->header.sh_size, file_size))
		return NULL;
	return file + section->header.sh_offset;
}

bool elf_notes_build_id(const void *notes, size_t size, BuildId *id)
{
	for (Cursor cursor = cursor_over(notes, size);;) {
		uint64_t name_size = cursor_u32(&cursor);
		uint64_t value_size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const uint8_t *name = cursor_take(&cursor, (name_size + 3) & ~UINT64_C(3));
		const uint8_t *value = cursor_take(&cursor, value_size);
		if (cursor.failed)
			return false;
		if (type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
			return build_id_set(id, value, value_size);
		cursor_take(&cursor, -value_size & 3);
	}
}

static void read_notes(ElfIdentity *identity, const Elf_Data *notes)
{
	if (notes && notes->d_buf && identity->id.size == 0)
		elf_notes_build_id(notes->d_buf, notes->d_size, &identity->id);
}

/* Both kinds of link are a name followed by what identifies the file. */
static void read_link(ElfIdentity *identity, const ElfSection *section, bool alternate)
{
	Elf_Data *data = elf_rawdata(section->handle, NULL);
	if (!data || !data->d_buf)
		return;
	Cursor cursor = cursor_over(data->d_buf, data->d_size);
	const char *name = cursor_string(&cursor);
	if (!name)
		return;
	if (alternate) {
		g_strlcpy(identity->alternate_path, name, sizeof identity->alternate_path);
		build_id_set(&identity->alternate_id, cursor.at, cursor_left(&cursor));
	} else if (!strchr(name, '/') && cursor_left(&cursor) >= 4) {
		g_strlcpy(identity->debuglink, name, sizeof identity->debuglink);
		identity->debuglink_crc = load_u32(cursor.end - 4);
	}
}

static void read_sections(ElfIdentity *identity, Elf *elf, uint64_t file_size)
{
	bool has_strings = false, is_loadable = false;
	for (ElfSection section = {0}; elf_next_section(elf, &section);) {
		const GElf_Shdr *header = &section.header;
		is_loadable |= header->sh_flags & SHF_ALLOC;
		if (!has_bytes(&section))
			continue;
		if (!fits(header->sh_offset, header->sh_size, file_size))
			identity->whole = false;
		else if (header->sh_type == SHT_NOTE)
			read_notes(identity, elf_getdata(section.handle, NULL));
		else if (header->sh_type == SHT_SYMTAB)
			identity->has_symbols = true;
		else if (header->sh_flags & SHF_EXECINSTR)
			identity->has_code = true;
		else if (!strcmp(section.name, ".debug_info") || !strcmp(section.name, ".zdebug_info"))
			identity->has_dwarf = true;
		else if (!strcmp(section.name, ".debug_str"))
			has_strings = true;
		else if (!strcmp(section.name, ".gnu_debuglink"))
			read_link(identity, &section, false);
		else if (!strcmp(section.name, ".gnu_debugaltlink"))
			read_link(identity, &section, true);
	}
	/* A dwz alternate may share nothing but strings. */
	identity->has_dwarf |= has_strings && !is_loadable;
}

/* Only for files without sections: a debug file's segments describe bytes that it does not hold. */
static void read_segments(ElfIdentity *identity, Elf *elf, uint64_t file_size)
{
	GElf_Phdr segment;
	int count = 0;
	for (; gelf_getphdr(elf, count, &segment); count++) {
		if (!fits(segment.p_offset, segment.p_filesz, file_size))
			identity->whole = false;
		else if (segment.p_type == PT_NOTE)
			read_notes(identity,
			           elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_NHDR));
		else if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_filesz > 0)
			identity->has_code = true;
	}
	identity->whole &= count > 0;
}

bool elf_identity_read(ElfIdentity *identity, int fd, GError **error)
{
	*identity = (ElfIdentity){0};
	struct stat status;
	if (fstat(fd, &status) != 0)
		return fail_errno(error, "cannot examine the file");
	/* Read rather than mapped, so that a file that shrinks meanwhile is an error, not a signal. */
	g_autoptr(Elf) elf = begin_elf(fd, ELF_C_READ);
	GElf_Ehdr header;
	size_t sections;
	if (!elf || !gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &sections) != 0)
		return fail(error, DBG_ERROR_INVALID, "not an ELF file");

	/* libelf reports a section table that runs past the end as an empty one. */
	identity->whole =
	    header.e_shoff == 0 ||
	    (sections > 0 && fits(header.e_shoff, sections * header.e_shentsize, status.st_size));
	if (sections > 0)
		read_sections(identity, elf, status.st_size);
	else
		read_segments(identity, elf, status.st_size);
	return true;
}

bool elf_identity_of_path(ElfIdentity *identity, const char *path)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path, NULL, NULL) : -1;
	return fd >= 0 && elf_identity_read(identity, fd, NULL);
}
