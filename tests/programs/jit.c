/* The smallest JIT: it describes one x86-64 loop in a jitdump file, with lines, and runs it. */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	CODE_LOAD = 0,
	DEBUG_INFO = 2,
	PAGE = 4096,
};

typedef struct {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
} FileHeader;

typedef struct {
	uint32_t kind, size;
	uint64_t time;
} RecordHeader;

typedef struct {
	uint64_t address;
	uint32_t line, discriminator;
	char file[8];
} Line;

typedef struct {
	RecordHeader header;
	uint64_t address, count;
	Line lines[3];
} Lines;

typedef struct {
	RecordHeader header;
	uint32_t pid, tid;
	uint64_t mapped_at, address, size, number;
	char name[8];
	uint8_t code[16];
} Load;

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

int main(void)
{
	/* mov ecx, 1 << 27; again: imul rax, rax; dec ecx; jnz again; ret */
	static const uint8_t loop[16] = "\xb9\0\0\0\x08\x48\x0f\xaf\xc0\xff\xc9\x75\xf8\xc3";
	uint32_t pid = getpid();
	char path[32];
	snprintf(path, sizeof path, "jit-%u.dump", pid);
	FILE *dump = fopen(path, "w+");
	if (!dump)
		return 1;
	/* perf learns of the file from this map of it. */
	void *marker = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	void *code =
	    mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t at = (uintptr_t)code;

	FileHeader header = {0x4A695444, 1, sizeof header, EM_X86_64, 0, pid, now(), 0};
	Lines lines = {
	    {DEBUG_INFO, sizeof lines, now()},
	    at,
	    3,
	    {{at, 10, 0, "hot.lua"}, {at + 5, 11, 0, "hot.lua"}, {at + 13, 12, 0, "hot.lua"}}};
	Load load = {{CODE_LOAD, sizeof load, now()}, pid, pid, at, at, sizeof loop, 1, "jit_hot", {0}};
	memcpy(load.code, loop, sizeof loop);
	fwrite(&header, sizeof header, 1, dump);
	fwrite(&lines, sizeof lines, 1, dump);
	fwrite(&load, sizeof load, 1, dump);
	if (fclose(dump) != 0 || marker == MAP_FAILED || code == MAP_FAILED)
		return 1;
	memcpy(code, loop, sizeof loop);
	((void (*)(void))code)();
	return 0;
}
