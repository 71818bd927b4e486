export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (
    ((sorted[Math.floor((sorted.length - 1) / 2)] as number) + (sorted[Math.floor(sorted.length / 2)] as number)) / 2
  );
}

/** Round by round, which cancels the drift in the machine's speed. */
export function ratiosOf(numerators: readonly number[], denominators: readonly number[]): number[] {
  return numerators.map((value, round) => value / (denominators[round] as number));
}

export function formatRange(values: readonly number[], digits: number = 2): string {
  return `${Math.min(...values).toFixed(digits)}-${Math.max(...values).toFixed(digits)}`;
}

export function withLeastMedian<Item>(items: readonly Item[], valuesOf: (item: Item) => readonly number[]): Item {
  return items.reduce((best, item) => (median(valuesOf(item)) < median(valuesOf(best)) ? item : best));
}

/**
 * An interval that holds the true median at least 95% of the time, whatever the distribution: that of the sign test.
 * Fewer than six values give none.
 */
export function medianInterval(values: readonly number[]): [number, number] | undefined {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  // `tail` is the chance that at most `outside` values lie below the median. Logarithms keep it from underflowing.
  let [outside, logChance] = [0, -count * Math.LN2];
  for (let tail = Math.exp(logChance); tail <= 0.025; tail += Math.exp(logChance)) {
    outside++;
    logChance += Math.log((count - outside + 1) / outside);
  }
  return outside > 0 ? [sorted[outside - 1] as number, sorted[count - outside] as number] : undefined;
}
