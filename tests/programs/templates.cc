// Threads that spend their time in templates, lambdas and the standard library.
// The argument is the rounds for each thread, of a few milliseconds each.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace corpus
{

template <typename Generator> std::vector<std::string> words(Generator &random, size_t count)
{
	std::vector<std::string> result(count);
	std::generate(result.begin(), result.end(), [&random] {
		std::string word(3 + random() % 20, ' ');
		for (char &letter : word)
			letter = static_cast<char>('a' + random() % 6);
		return word;
	});
	return result;
}

template <typename Map> class Counter
{
  public:
	template <typename Range> explicit Counter(const Range &items)
	{
		for (const auto &item : items)
			counts[item]++;
	}

	size_t fold(const std::function<size_t(size_t, const typename Map::value_type &)> &step) const
	{
		return std::accumulate(counts.begin(), counts.end(), size_t{0}, step);
	}

  private:
	Map counts;
};

} // namespace corpus

namespace
{

size_t matches(const std::vector<std::string> &words)
{
	static const std::regex pattern("(ab|cd)+[ef]*a");
	return std::count_if(words.begin(), words.begin() + 300,
	                     [](const std::string &word) { return std::regex_search(word, pattern); });
}

size_t round(std::mt19937 &random)
{
	auto words = corpus::words(random, 3000);
	auto weigh = [](size_t sum, const auto &entry) {
		return sum + entry.first.size() * entry.second;
	};
	size_t total = matches(words) +
	               corpus::Counter<std::map<std::string, size_t>>(words).fold(weigh) +
	               corpus::Counter<std::unordered_map<std::string, size_t>>(words).fold(weigh);
	std::sort(words.begin(), words.end(), [](const auto &a, const auto &b) {
		return std::make_pair(a.size(), std::cref(a).get()) <
		       std::make_pair(b.size(), std::cref(b).get());
	});
	std::ostringstream text;
	for (size_t i = 0; i < words.size(); i += 8)
		text << words[i] << ' ' << i * 0.5;
	return total + text.str().size();
}

} // namespace

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? std::atol(argv[1]) : 30;
	std::vector<size_t> totals(4);
	std::vector<std::thread> threads;
	for (size_t &total : totals)
		threads.emplace_back([&total, rounds, seed = threads.size()] {
			std::mt19937 random(seed);
			for (long i = 0; i < rounds; i++)
				total += round(random);
		});
	for (std::thread &thread : threads)
		thread.join();
	return totals[0] == 0;
}
