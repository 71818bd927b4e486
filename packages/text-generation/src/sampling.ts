import { randomInt } from "node:crypto";
import { topToken } from "@offramp/early-exit";
import { type Logits, randomKey } from "@offramp/kernels";
import type { RequestSettings } from "./defaults.js";

/** Some of the tokens: the id at each place in a row of their logits, and the reverse. */
export interface Subset {
  readonly ids: Int32Array;
  readonly places: ReadonlyMap<number, number>;
}

/** Lower temperatures count as 0. */
export const COLDEST: number = 1e-6;
/** The kernels take fp32 numbers below this for zero. */
const LEAST_NORMAL = 2 ** -126;

const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

function nextFloatAbove(value: number): number {
  if (Math.abs(value) < LEAST_NORMAL) return LEAST_NORMAL;
  float[0] = value;
  bits[0] = (bits[0] as number) + Math.sign(value);
  return float[0];
}

/**
 * Chooses one request's tokens: the largest of logit / temperature + Gumbel noise, among those that pass the filters.
 * The noise is keyed by seed, prompt, position and token id, so a draw does not depend on any other. Without the prompt,
 * all prompts of one length would meet the same noise, and so get much the same reply.
 */
export class Sampler {
  readonly #settings: RequestSettings;
  readonly #key: ReturnType<typeof randomKey>;
  readonly #biases: readonly (readonly [id: number, bias: number])[];
  /** For each token of the prompt or the reply, how often it is in the reply. Undefined when no penalty needs it. */
  readonly #counts: Map<number, number> | undefined;
  readonly #promptLength: number;
  #lastId: number | undefined;

  constructor(settings: RequestSettings, promptIds: readonly number[]) {
    const { seed = -1, noiseKey, logitBias, repetitionPenalty, presencePenalty, frequencyPenalty } = settings;
    this.#settings = settings;
    this.#promptLength = promptIds.length;
    this.#lastId = promptIds.at(-1);
    this.#key = noiseKey ?? randomKey(seed < 0 ? randomInt(2 ** 32) : seed, "sampling", promptIds.join());
    this.#biases = Object.entries(logitBias).map(([id, bias]) => [Number(id), bias]);
    const penalises = repetitionPenalty !== 1 || presencePenalty !== 0 || frequencyPenalty !== 0;
    this.#counts = penalises ? new Map(promptIds.map((id) => [id, 0])) : undefined;
  }

  /** Tells the penalties that the reply has grown. */
  record(id: number): void {
    this.#lastId = id;
    this.#counts?.set(id, (this.#counts.get(id) ?? 0) + 1);
  }

  #adjust(logits: Logits, subset: Subset | undefined, excluded: readonly number[]): Logits {
    const { bannedPairs = [], repetitionPenalty, presencePenalty, frequencyPenalty } = this.#settings;
    const banned = bannedPairs.filter(([first]) => first === this.#lastId);
    if (!this.#counts && this.#biases.length + banned.length + excluded.length === 0) return logits;
    const placeOf = (id: number): number | undefined => (subset ? subset.places.get(id) : id);
    const penalties: [place: number, amount: number][] = [];
    this.#counts?.forEach((count, id) => {
      const place = placeOf(id);
      if (place !== undefined) penalties.push([place, count > 0 ? presencePenalty + count * frequencyPenalty : 0]);
    });
    return logits.adjusted({
      biases: this.#biases
        .filter(([id]) => placeOf(id) !== undefined)
        .map(([id, bias]) => [placeOf(id) as number, bias]),
      repetitionPenalty,
      penalties,
      banned: [...banned.flatMap(([, id]) => placeOf(id) ?? []), ...excluded],
    });
  }

  #topPAt(position: number): number {
    const { topP, topPDecay } = this.#settings;
    return topPDecay ? Math.max(topPDecay.least, topP * topPDecay.factor ** (position - this.#promptLength)) : topP;
  }

  /** The token at `position`, or its place if the logits are a subset's. They must be finite. It is none of the places `excluded`. */
  sample(modelLogits: Logits, position: number, subset?: Subset, excluded: readonly number[] = []): number {
    const { temperature, topK, minP } = this.#settings;
    const topP = this.#topPAt(position);
    const logits = this.#adjust(modelLogits, subset, excluded);
    const drawAbove = (floor: number): number => logits.draw(temperature, floor, this.#key, position, subset?.ids);
    if (temperature < COLDEST) return topToken(logits);
    const kthLogit = topK > 0 && topK < logits.length ? logits.kthLargest(topK) : -Infinity;
    if (topP === 1 && minP === 0) return drawAbove(kthLogit);
    const peak = logits.at(topToken(logits));
    const logMassAllowed = topP === 1 ? Infinity : Math.log(topP) + logits.logSumExp(temperature, kthLogit);
    // A token is within top-p if those above it hold less than p. If the winner is not, then only those above it can
    // be, and they draw again with the same noise. Each round halves the mass on average, and nothing is sorted.
    for (let floor = Math.max(kthLogit, peak + temperature * Math.log(minP)); ; ) {
      const id = drawAbove(floor);
      if (topP === 1) return id;
      floor = nextFloatAbove(logits.at(id));
      if (floor > peak || logits.logSumExp(temperature, floor) < logMassAllowed) return id;
    }
  }
}
