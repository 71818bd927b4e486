/** A validation, and the seconds of training before it. */
export interface Point {
  readonly step: number;
  readonly seconds: number;
  readonly bitsPerByte: number;
}

/** Where the curve first falls to `target`, on the line between the validations on either side. */
export function reaching(curve: readonly Point[], target: number): Point | undefined {
  const at = curve.findIndex(({ bitsPerByte }) => bitsPerByte <= target);
  const [before, after] = [curve[at - 1], curve[at]];
  if (!before || !after) return after;
  const share = (before.bitsPerByte - target) / (before.bitsPerByte - after.bitsPerByte);
  const between = (key: "step" | "seconds"): number => before[key] + share * (after[key] - before[key]);
  return { step: between("step"), seconds: between("seconds"), bitsPerByte: target };
}
