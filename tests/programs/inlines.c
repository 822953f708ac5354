/* Spends its time in mix(), inlined into stir(), inlined into churn(), under main() and work().
 * The argument is the work to do, in units of about a millisecond. */
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long value)
{
	for (int i = 0; i < 500; i++)
		value = (value ^ value >> 29) * 0x9e3779b9UL + sink;
	return value;
}

static inline __attribute__((always_inline)) unsigned long stir(unsigned long value)
{
	return mix(value) + 1;
}

static __attribute__((noinline)) void churn(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		sink = stir(i);
}

static __attribute__((noinline)) void work(unsigned long units)
{
	for (unsigned long i = 0; i < units; i++)
		churn(1000 + i % 2);
	sink = 0;
}

int main(int argc, char **argv)
{
	work(argc > 1 ? strtoul(argv[1], NULL, 10) : 200);
	return (int)sink;
}
