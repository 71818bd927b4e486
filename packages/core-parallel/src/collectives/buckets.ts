// Many arrays are treated as one, so that small ones share a message and large ones need little room on the way.

/** Arrays that count as one, end to end. */
export type Run = readonly Float32Array[];

export const lengthOf = (run: Run): number => run.reduce((sum, { length }) => sum + length, 0);

/** Cuts a run into runs of `length` numbers, of which the last may be short. */
export function bucketsOf(run: Run, length: number): Run[] {
  const buckets: Float32Array[][] = [];
  let room = 0;
  for (const values of run) {
    for (let at = 0; at < values.length; ) {
      if (room === 0) room = length;
      if (room === length) buckets.push([]);
      const part = values.subarray(at, at + room);
      buckets.at(-1)?.push(part);
      at += part.length;
      room -= part.length;
    }
  }
  return buckets;
}

/** Calls `use` with each array of the run and its place in the whole. */
export function forParts(run: Run, use: (values: Float32Array, offset: number) => void): void {
  let offset = 0;
  for (const values of run) {
    use(values, offset);
    offset += values.length;
  }
}

export function add(sum: Float32Array, first: Float32Array, second: Float32Array): void {
  for (let at = 0; at < sum.length; at++) sum[at] = (first[at] as number) + (second[at] as number);
}
