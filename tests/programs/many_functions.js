// Has node compile the given number of distinct functions, each of which `perf inject -j` will turn
// into a file with a build-id of its own.
const count = Number(process.argv[2] ?? 100);
let total = 0;
for (let i = 0; i < count; i++) {
	const body = `let s = 0; for (let k = 0; k < 2000; k++) s += k % ${i + 2}; return s;`;
	total += new Function(body)();
}
console.log(total);
