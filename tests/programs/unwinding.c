/* Spins in spin(), reached in the awkward way that the last argument names. With "stay" first, it
 * then waits for input. x86-64 only. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))

static volatile unsigned long sink;

FRAME void spin(void)
{
	for (long i = 0; i < 30000000; i++)
		sink = sink * 3 + 1;
}

FRAME void handler(int number)
{
	spin();
	sink += number;
}

FRAME void interrupted(void)
{
	signal(SIGUSR1, handler);
	kill(getpid(), SIGUSR1);
	sink++;
}

/* GCC describes a realigned frame of variable size with expressions. */
FRAME void realigned(size_t size)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *variable = __builtin_alloca(size);
	aligned[0] = variable[0] = 1;
	spin();
	sink += aligned[0];
}

FRAME void deep(int levels)
{
	volatile char padding[1000];
	padding[0] = 1;
	if (levels > 0)
		deep(levels - 1);
	else
		spin();
	sink += padding[0];
}

FRAME void jit(void)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
	void *page =
	    mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	char path[32];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx made at run time\n", (unsigned long)page, sizeof code);
	fclose(map);
	((void (*)(void (*)(void)))page)(spin);
	sink++;
}

FRAME void ask_the_time(void)
{
	struct timespec now;
	for (int i = 0; i < 2000000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];
	if (strcmp(way, "signal") == 0)
		interrupted();
	else if (strcmp(way, "realigned") == 0)
		realigned(strlen(way));
	else if (strcmp(way, "deep") == 0)
		deep(20);
	else if (strcmp(way, "jit") == 0)
		jit();
	else
		ask_the_time();
	if (strcmp(argv[1], "stay") == 0) {
		puts("done");
		fflush(stdout);
		getchar();
	}
	return sink == 42;
}
