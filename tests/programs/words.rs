//! Sorts and counts words through iterators. The argument is the number of rounds.
use std::collections::{BTreeMap, HashMap};

fn words(seed: u64, count: usize) -> Vec<String> {
    std::iter::successors(Some(seed + 1), |x| Some(x.wrapping_mul(6364136223846793005).wrapping_add(1)))
        .take(count)
        .map(|x| format!("{:x}", x >> 50))
        .collect()
}

#[inline(never)]
fn round(seed: u64) -> usize {
    let mut all = words(seed, 10000);
    let mut counts: HashMap<&str, usize> = HashMap::new();
    all.iter().for_each(|word| *counts.entry(word).or_default() += 1);
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    let distinct = ordered.len();
    all.sort_by_key(|word| word.chars().rev().collect::<String>());
    distinct + all[0].len()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(20);
    println!("{}", (0..rounds).map(round).sum::<usize>());
}
