import type { RotaryScaling, TransformerConfig } from "./config.js";

// transformers works in fp32, and a frequency's last bit is multiplied by the position. So every step here is rounded
// as it is there, where a number over a tensor is the tensor's reciprocal times that number.
const round = Math.fround;
const over = (numerator: number, denominator: number): number => round(round(1 / denominator) * round(numerator));

type Scaling<Kind> = Extract<RotaryScaling, { kind: Kind }>;

/** Slows the pairs that turn few times in the original context, keeps those that turn often, and blends between. */
function llama3Frequency(frequency: number, scaling: Scaling<"llama3">): number {
  const { originalPositions, lowFrequencyFactor: low, highFrequencyFactor: high } = scaling;
  const factor = round(scaling.factor);
  const wavelength = over(2 * Math.PI, frequency);
  if (wavelength > round(originalPositions / low)) return round(frequency / factor);
  if (wavelength < round(originalPositions / high)) return frequency;
  const kept = round(round(over(originalPositions, wavelength) - round(low)) / round(high - low));
  return round(round(round(round(1 - kept) * frequency) / factor) + round(kept * frequency));
}

/** The share of a pair's frequency that YaRN leaves unscaled: 1 for the fastest pairs, falling to 0 for the slowest. */
function yarnShareKept(pair: number, base: number, headSize: number, scaling: Scaling<"yarn">): number {
  const pairThatTurns = (turns: number): number =>
    (headSize * Math.log(scaling.originalPositions / (2 * Math.PI * turns))) / (2 * Math.log(base));
  const [fast, slow] = [pairThatTurns(scaling.betaFast), pairThatTurns(scaling.betaSlow)];
  const first = Math.max(0, scaling.truncate ? Math.floor(fast) : fast);
  const last = Math.min(headSize - 1, scaling.truncate ? Math.ceil(slow) : slow);
  const progress = round(round(pair - round(first)) / round(last - first || 0.001));
  return round(1 - Math.min(1, Math.max(0, progress)));
}

/** In radians for each position. */
function frequencyOf(pair: number, base: number, headSize: number, scaling: RotaryScaling | undefined): number {
  const positionsPerRadian = round(round(base) ** round((2 * pair) / headSize));
  const frequency = round(1 / positionsPerRadian);
  switch (scaling?.kind) {
    case undefined:
      return frequency;
    case "linear":
      return round(frequency / round(scaling.factor));
    case "llama3":
      return llama3Frequency(frequency, scaling);
    case "yarn": {
      const slowed = round(1 / round(round(scaling.factor) * positionsPerRadian));
      const kept = yarnShareKept(pair, base, headSize, scaling);
      return round(round(slowed * round(1 - kept)) + round(frequency * kept));
    }
  }
}

/** What rotary positions turn each pair of a head's numbers by. */
export class RotaryAngles {
  /** [headSize / 2] */
  readonly #frequencies: Float32Array;
  /** YaRN sharpens attention by lengthening queries and keys as it turns them. */
  readonly #magnitude: number;

  constructor({ rotaryBase, rotaryScaling, headSize }: TransformerConfig) {
    if (rotaryBase === undefined) throw new Error("a model with learned positions has no rotary angles");
    this.#frequencies = Float32Array.from({ length: headSize / 2 }, (_, pair) =>
      frequencyOf(pair, rotaryBase, headSize, rotaryScaling),
    );
    this.#magnitude = rotaryScaling?.kind === "yarn" ? round(rotaryScaling.attentionFactor) : 1;
  }

  /** Writes `headSize` numbers from `offset` on: the cosines, and then the sines. */
  write(position: number, target: Float32Array, offset: number): void {
    const pairs = this.#frequencies.length;
    for (let pair = 0; pair < pairs; pair++) {
      const angle = round(position * (this.#frequencies[pair] as number));
      target[offset + pair] = round(Math.cos(angle)) * this.#magnitude;
      target[offset + pairs + pair] = round(Math.sin(angle)) * this.#magnitude;
    }
  }
}
