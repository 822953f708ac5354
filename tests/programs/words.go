// Sorts and counts words. The argument is the number of rounds.
package main

import (
	"fmt"
	"math/rand"
	"os"
	"sort"
	"strconv"
)

//go:noinline
func round(random *rand.Rand) int {
	words := make([]string, 10000)
	counts := map[string]int{}
	for i := range words {
		words[i] = fmt.Sprintf("%x", random.Intn(16384))
		counts[words[i]]++
	}
	sort.Strings(words)
	return len(counts)
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	random := rand.New(rand.NewSource(1))
	total := 0
	for i := 0; i < rounds; i++ {
		total += round(random)
	}
	fmt.Println(total)
}
