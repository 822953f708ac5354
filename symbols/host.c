#include "symbols/host.h"

#include "base/elf_identity.h"
#include "base/file.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static Host host;
static char vdso_path[32];

static size_t read_start(const char *path, void *buffer, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, buffer, size);
	return MAX(length, 0);
}

bool host_read_id(const char *path, BuildId *id)
{
	char notes[4096];
	return elf_notes_build_id(notes, read_start(path, notes, sizeof notes), id);
}

static void describe_host(void)
{
	uname(&host.names);
	host_read_id("/sys/kernel/notes", &host.kernel_id);
	read_start("/proc/sys/kernel/random/boot_id", host.boot_id, sizeof host.boot_id - 1);
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	host.booted_at = (g_get_real_time() - uptime.tv_sec * G_USEC_PER_SEC) * 1000 - uptime.tv_nsec;
}

const Host *this_host(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, describe_host);
	return &host;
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

const char *host_vdso_path(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, copy_vdso);
	return vdso_path[0] ? vdso_path : NULL;
}
