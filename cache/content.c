#include "cache/content.h"

#include "base/elf_identity.h"
#include "base/file.h"

#include <string.h>

static bool check_elf(int fd, const BuildId *id, ArtifactKind kind, unsigned *rank, GError **error)
{
	ElfIdentity elf;
	if (!elf_identity_read(&elf, fd, error))
		return false;
	if (!elf.whole)
		return fail(error, DBG_ERROR_INVALID, "the ELF file is cut short");
	if (elf.id.size == 0)
		return fail(error, DBG_ERROR_INVALID, "the ELF file has no build-id");
	if (!build_id_equal(&elf.id, id))
		return fail(error, DBG_ERROR_INVALID, "the file has another build-id, %s",
		            build_id_hex(&elf.id).text);
	if (kind == ARTIFACT_EXECUTABLE && !elf.has_code)
		return fail(error, DBG_ERROR_INVALID, "the file holds no code");
	if (kind == ARTIFACT_DEBUGINFO && !elf.has_dwarf && !elf.has_symbols)
		return fail(error, DBG_ERROR_INVALID, "the file holds neither DWARF nor symbols");
	*rank = elf.has_dwarf * RANK_DWARF + elf.has_symbols * RANK_SYMBOLS + elf.has_code * RANK_CODE;
	return true;
}

bool content_is_kallsyms(const char *head, size_t size)
{
	size_t digits = 0;
	while (digits < size && g_ascii_isxdigit(head[digits]))
		digits++;
	const char *rest = head + digits;
	return digits >= 8 && size > digits + 3 && rest[0] == ' ' && g_ascii_isgraph(rest[1]) &&
	       rest[2] == ' ';
}

/* A user who may not see the kernel's addresses reads zeros, even on the last line. */
static bool shows_addresses(int fd)
{
	char tail[1024] = "";
	struct stat status;
	if (fstat(fd, &status) != 0 ||
	    pread(fd, tail, sizeof tail - 1, MAX(status.st_size - (off_t)sizeof tail + 1, 0)) < 0)
		return false;
	const char *line = strrchr(g_strchomp(tail), '\n');
	return g_ascii_strtoull(line ? line + 1 : tail, NULL, 16) != 0;
}

bool content_check(int fd, const BuildId *id, ArtifactKind kind, unsigned *rank, GError **error)
{
	*rank = 0;
	if (kind == ARTIFACT_DEBUGINFO || kind == ARTIFACT_EXECUTABLE)
		return check_elf(fd, id, kind, rank, error);
	char head[32];
	ssize_t size = pread(fd, head, sizeof head, 0);
	if (size < 0)
		return fail_errno(error, "cannot read the file");
	if (size == 0)
		return fail(error, DBG_ERROR_INVALID, "the file is empty");
	if (kind == ARTIFACT_KALLSYMS && !content_is_kallsyms(head, size))
		return fail(error, DBG_ERROR_INVALID, "the file is not a list of kernel symbols");
	if (kind == ARTIFACT_KALLSYMS && shows_addresses(fd))
		*rank = RANK_SYMBOLS;
	return true;
}
