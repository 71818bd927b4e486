// Dividing things among ranks.

/** Consecutive items. */
export interface Span {
  readonly first: number;
  readonly count: number;
}

/** Spans of `total` items, as even as whole `granule`s allow, with any larger ones first. */
export function evenSpans(total: number, parts: number, granule: number = 1): Span[] {
  const units = Math.ceil(total / granule);
  const start = (part: number): number =>
    Math.min(total, granule * (part * Math.floor(units / parts) + Math.min(part, units % parts)));
  return Array.from({ length: parts }, (_, part) => ({ first: start(part), count: start(part + 1) - start(part) }));
}

/** Spans of at least one item each, such that the costliest is as cheap as can be. */
export function balancedSpans(costs: readonly number[], parts: number): Span[] {
  if (parts > costs.length) throw new RangeError(`${costs.length} items do not fill ${parts} parts`);
  const before = [0];
  for (const cost of costs) before.push((before.at(-1) as number) + cost);
  // For each number of items, the best way found to put them in the parts so far. Squares break ties towards evenness.
  let best = before.map((_, end) => (end === 0 ? { worst: 0, squares: 0, spans: [] as Span[] } : undefined));
  for (let part = 0; part < parts; part++) {
    const earlier = best;
    best = before.map((total, end) => {
      let chosen: (typeof best)[number];
      for (const [first, start] of earlier.slice(0, end).entries()) {
        if (!start) continue;
        const cost = total - (before[first] as number);
        const [worst, squares] = [Math.max(start.worst, cost), start.squares + cost ** 2];
        if (chosen && (worst - chosen.worst || squares - chosen.squares) > 0) continue;
        chosen = { worst, squares, spans: [...start.spans, { first, count: end - first }] };
      }
      return chosen;
    });
  }
  return best.at(-1)?.spans as Span[];
}
