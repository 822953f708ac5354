#include "tests/unit/cache_samples.h"

#include "base/file.h"

#include <elf.h>
#include <string.h>

typedef struct {
	Elf64_Ehdr header;
	Elf64_Nhdr note;
	char owner[4];
	uint8_t id[20];
	char names[44];
} ElfStart;

BuildId sample_id(uint32_t number)
{
	BuildId id = {.size = 20};
	memset(id.bytes, 0xab, id.size);
	memcpy(id.bytes, &number, sizeof number);
	return id;
}

GBytes *sample_elf(uint32_t number, unsigned contents, size_t size)
{
	const Elf64_Shdr sections[] = {
	    {0},
	    {.sh_type = SHT_STRTAB, .sh_offset = offsetof(ElfStart, names), .sh_size = 44},
	    {.sh_type = SHT_NOTE,
	     .sh_offset = offsetof(ElfStart, note),
	     .sh_size = 36,
	     .sh_addralign = 4},
	    {.sh_type = contents & WITH_CODE ? SHT_PROGBITS : SHT_NOBITS,
	     .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
	     .sh_size = 8},
	    {.sh_type = contents & WITH_SYMBOLS ? SHT_SYMTAB : SHT_NOBITS, .sh_size = 24},
	    {.sh_name = 1, .sh_type = contents & WITH_DWARF ? SHT_PROGBITS : SHT_NOBITS, .sh_size = 8},
	};
	ElfStart start = {
	    .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
	               .e_type = ET_DYN,
	               .e_version = EV_CURRENT,
	               .e_shoff = size - sizeof sections,
	               .e_shentsize = sizeof *sections,
	               .e_shnum = G_N_ELEMENTS(sections),
	               .e_shstrndx = 1},
	    .note = {4, 20, NT_GNU_BUILD_ID},
	    .owner = "GNU",
	    .names = "\0.debug_info",
	};
	memcpy(start.id, sample_id(number).bytes, sizeof start.id);
	char *bytes = g_malloc0(size);
	memcpy(bytes, &start, sizeof start);
	memcpy(bytes + start.header.e_shoff, sections, sizeof sections);
	return g_bytes_new_take(bytes, size);
}

Cache *sample_cache(const char *home, uint64_t max_size)
{
	g_autofree char *folder = g_build_filename(home, "cache", NULL);
	return cache_open(folder, max_size, NULL);
}

bool sample_publish(Cache *cache, const CacheKey *key, GBytes *bytes, const PublishOptions *options,
                    GError **error)
{
	g_autoptr(Draft) draft = draft_new(cache, "sample", error);
	if (!draft)
		return false;
	if (!file_write_all(draft_fd(draft), g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)))
		return fail_errno(error, "cannot write");
	return draft_publish(draft, key, options ? options : &(PublishOptions){0}, error);
}

bool sample_is_served(Cache *cache, const CacheKey *key, GBytes *bytes)
{
	g_auto(CachedFile) file = CACHED_FILE_INIT;
	if (!cache_open_file(cache, key, &file, NULL))
		return !bytes;
	g_autoptr(GMappedFile) mapping = g_mapped_file_new_from_fd(file.fd, FALSE, NULL);
	g_autoptr(GBytes) served = g_mapped_file_get_bytes(mapping);
	return bytes && g_bytes_equal(served, bytes);
}
