#include "symbols/machine.h"

#include "base/elf_identity.h"
#include "base/file.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static Machine machine;
static char vdso_path[32];

static size_t read_start(const char *path, void *buffer, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, buffer, size);
	return MAX(length, 0);
}

static void describe_machine(void)
{
	uname(&machine.names);
	char notes[4096];
	elf_notes_build_id(notes, read_start("/sys/kernel/notes", notes, sizeof notes),
	                   &machine.kernel_id);
	read_start("/proc/sys/kernel/random/boot_id", machine.boot_id, sizeof machine.boot_id - 1);
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	machine.booted_at =
	    (g_get_real_time() - uptime.tv_sec * G_USEC_PER_SEC) * 1000 - uptime.tv_nsec;
}

const Machine *this_machine(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, describe_machine);
	return &machine;
}

static void copy_vdso(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return;
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd >= 0 &&
	    file_write_all(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize))
		snprintf(vdso_path, sizeof vdso_path, "/proc/self/fd/%d", g_steal_fd(&fd));
}

const char *machine_vdso_path(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, copy_vdso);
	return vdso_path[0] ? vdso_path : NULL;
}
