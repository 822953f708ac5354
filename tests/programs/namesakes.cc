// Two inlined functions with one name and no linkage name, and a lambda.
static volatile unsigned long sink;

#define INLINED static inline __attribute__((always_inline))

namespace left
{
INLINED void step()
{
	for (long i = 0; i < 20000000; i++)
		sink = sink * 3 + 1;
}
} // namespace left

namespace right
{
namespace
{
INLINED void step()
{
	for (long i = 0; i < 20000000; i++)
		sink = sink * 5 + 2;
}
} // namespace
} // namespace right

int main()
{
	auto both = []() __attribute__((always_inline))
	{
		left::step();
		right::step();
	};
	both();
}
