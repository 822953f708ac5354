/* The fastest addr2line that perf could have: it looks nothing up, and repeats the answers that the
 * real one gave in an earlier run. They are in a file named after the object, with _ for each /. */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	for (char *slash; (slash = strchr(argv[2], '/'));)
		*slash = '_';
	int fd = open(argv[2], O_RDONLY);
	size_t size = lseek(fd, 0, SEEK_END);
	const char *answer = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	if (answer == MAP_FAILED)
		return 1;
	const char *end = answer + size;
	/* perf follows each address with a comma, whose answer is always the same. */
	const char *last = strcmp(argv[3], "-a") == 0 ? "0x0000000000000000\n??\n??:0\n" : "??\n??:0\n";
	for (char question[64]; read(STDIN_FILENO, question, sizeof question) > 0;) {
		bool has_address = question[0] != ',';
		const char *next =
		    memmem(answer + has_address, end - answer - has_address, last, strlen(last));
		if (!next || write(STDOUT_FILENO, answer, next + strlen(last) - answer) < 0)
			return 1;
		answer = next + strlen(last);
	}
	return 0;
}
