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
