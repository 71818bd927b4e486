// The arithmetic that compares an entrant's logits with the unrounded model's probabilities.

/** Of one window. Each list has a value for each token. */
export interface Scores {
  readonly losses: number[];
  /** The cross-entropy against the unrounded model's distribution, over the whole vocabulary. */
  readonly crossEntropies: number[];
  readonly topTokens: number[];
}

/** An entrant's scores and the unrounded model's, on the same window. */
export interface Pair {
  readonly own: Scores;
  readonly unrounded: Scores;
}

export interface Estimate {
  readonly mean: number;
  readonly standardError: number;
}

export interface Summary {
  /** Its exponential is the ratio of the perplexities. */
  readonly extraLoss: Estimate;
  /** KL(unrounded || entrant), in nats. */
  readonly divergence: Estimate;
  readonly agreement: number;
}

/** Neighbouring tokens are correlated, so a standard error is taken over the means of runs of so many. */
const RUN_TOKENS = 32;

function rowsOf(values: Float32Array, count: number): Float32Array[] {
  const width = values.length / count;
  return Array.from({ length: count }, (_, row) => values.subarray(row * width, (row + 1) * width));
}

function normaliserOf(logits: Float32Array): { top: number; logSumExp: number } {
  let [top, sum] = [0, 0];
  for (let id = 1; id < logits.length; id++) if ((logits[id] as number) > (logits[top] as number)) top = id;
  const highest = logits[top] as number;
  for (let id = 0; id < logits.length; id++) sum += Math.exp((logits[id] as number) - highest);
  return { top, logSumExp: highest + Math.log(sum) };
}

/** `logits` is [rows, vocabulary]. */
export function probabilitiesOf(logits: Float32Array, rows: number): Float32Array {
  const probabilities = logits.slice();
  for (const row of rowsOf(probabilities, rows)) {
    const { logSumExp } = normaliserOf(row);
    for (let id = 0; id < row.length; id++) row[id] = Math.exp((row[id] as number) - logSumExp);
  }
  return probabilities;
}

/** `logits` and the unrounded model's `probabilities` are [targets.length, vocabulary]. */
export function score(logits: Float32Array, probabilities: Float32Array, targets: readonly number[]): Scores {
  if (logits.length !== probabilities.length) throw new Error("An entrant's vocabulary is not the model's.");
  const scores: Scores = { losses: [], crossEntropies: [], topTokens: [] };
  for (const [at, row] of rowsOf(logits, targets.length).entries()) {
    const { top, logSumExp } = normaliserOf(row);
    const expected = probabilities.subarray(at * row.length);
    let crossEntropy = 0;
    for (let id = 0; id < row.length; id++)
      crossEntropy += (expected[id] as number) * (logSumExp - (row[id] as number));
    if (!Number.isFinite(crossEntropy)) throw new Error("An entrant's logits are not finite.");
    scores.losses.push(logSumExp - (row[targets[at] as number] as number));
    scores.crossEntropies.push(crossEntropy);
    scores.topTokens.push(top);
  }
  return scores;
}

export const meanOf = (values: readonly number[]): number => values.reduce((sum, one) => sum + one, 0) / values.length;

function estimate(values: readonly number[]): Estimate {
  const mean = meanOf(values);
  const runs = Math.ceil(values.length / RUN_TOKENS);
  let squares = 0;
  for (let first = 0; first < values.length; first += RUN_TOKENS) {
    const run = values.slice(first, first + RUN_TOKENS);
    squares += (run.length * (meanOf(run) - mean)) ** 2;
  }
  return { mean, standardError: Math.sqrt((squares * runs) / (runs - 1)) / values.length };
}

export function summarise(pairs: readonly Pair[]): Summary {
  const differences = (list: keyof Scores): number[] =>
    pairs.flatMap(({ own, unrounded }) => own[list].map((value, at) => value - (unrounded[list][at] as number)));
  return {
    extraLoss: estimate(differences("losses")),
    // The unrounded model's cross-entropy against itself is its entropy.
    divergence: estimate(differences("crossEntropies")),
    agreement: meanOf(differences("topTokens").map((difference) => Number(difference === 0))),
  };
}
