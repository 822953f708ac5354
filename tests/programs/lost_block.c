/* Leaks one block, for valgrind to report with its file and line. */
#include <stdlib.h>

void *volatile block;

int main(void)
{
	block = malloc(10);
	block = NULL;
	return 0;
}
