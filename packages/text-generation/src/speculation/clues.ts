// What the sources of drafts can say for a token. Its chance comes from a weighted sum of these clues.

/**
 * Each clue's weight until there are outcomes: without a head, and once a head has given its candidates. They are near those that
 * fit the replies of SmolLM2-135M-Instruct.
 */
const PRIORS = {
  /** 1 for every guess. */
  bias: [-4, -3.6],
  /** Its Gumbel noise, which the full model will meet too, times the temperature. */
  noise: [0.45, 0.4],
  /** 1 if it followed the last token earlier in the text. */
  copied: [1.5, 0.7],
  /** The log of the length of its longest match. */
  matched: [0.95, 0.9],
  /** Its share of all the matches, of which longer ones count for more. */
  share: [1.2, 1.4],
  /** How much more of the text matches, beyond the first token that differs. */
  resumed: [0.3, 0.3],
  /** 1 if it was in the reply, so that the table of successors speaks for it too. */
  repeated: [-1.65, -1],
  /** 1 if it is one of the last three tokens. */
  near: [-1.5, -1.3],
  /** If its match differs in the very last token: how much matches before that. */
  skipped: [0.7, 0.6],
  /** The strength of its probability: after the same token, after the same pair, and after a refused draft. */
  afterToken: [0.75, 0.6],
  afterPair: [0.25, 0.25],
  afterRefused: [0.4, 0.25],
  /** 1 for each of the head's candidates, 1 for its first, and the log of its odds. */
  drawn: [0, 2.6],
  drawnFirst: [0, 0.4],
  drawnOdds: [0, 0.5],
} as const;

const NAMES = Object.keys(PRIORS) as (keyof typeof PRIORS)[];

/** Each one's place among the weights. */
export const CLUE = Object.fromEntries(NAMES.map((name, at) => [name, at])) as Record<keyof typeof PRIORS, number>;

/** A step's size, over the root of a clue's recent squared gradients. */
const RATE = 0.25;
/** What those start from, and what is kept of them at each outcome, so that the weights follow about the last 1,000. */
const FIRST_SQUARES = 8;
const MEMORY = 0.999;

/** The weights of a multinomial logistic regression, which learns from each outcome by AdaGrad. */
export class Weights {
  readonly values: Float64Array;
  /** For `step` to take, which leaves it zero. */
  readonly gradient: Float64Array = new Float64Array(NAMES.length);
  readonly #squares: Float64Array = new Float64Array(NAMES.length);

  constructor(hasHead: boolean) {
    this.values = Float64Array.from(NAMES, (name) => PRIORS[name][hasHead ? 1 : 0]);
  }

  step(): void {
    const { values, gradient } = this;
    for (let at = 0; at < values.length; at++) {
      const slope = gradient[at] as number;
      if (slope === 0) continue;
      const squares = MEMORY * (this.#squares[at] as number) + slope * slope;
      this.#squares[at] = squares;
      values[at] = (values[at] as number) + (RATE * slope) / Math.sqrt(FIRST_SQUARES + squares);
      gradient[at] = 0;
    }
  }
}
