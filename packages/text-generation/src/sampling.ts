import { randomInt } from "node:crypto";
import { randomKey, type SamplingOps } from "@offramp/kernels";
import type { RequestSettings } from "./defaults.js";
import { topTokens } from "./top-tokens.js";

export type Sampling = Pick<
  RequestSettings,
  | "temperature"
  | "topK"
  | "topP"
  | "minP"
  | "repetitionPenalty"
  | "presencePenalty"
  | "frequencyPenalty"
  | "logitBias"
  | "topPDecay"
  | "bannedPairs"
  | "seed"
  | "noiseKey"
>;

/** Some of the tokens: the id at each place in a row of their logits, and the reverse. */
export interface Subset {
  readonly ids: Int32Array;
  readonly places: ReadonlyMap<number, number>;
}

/** Lower temperatures count as 0. */
export const COLDEST: number = 1e-6;
/** The logit of a token that is ruled out. It is finite, as the sampler needs. */
export const NEVER: number = -1e30;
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
  readonly #ops: SamplingOps;
  readonly #settings: Sampling;
  readonly #key: ReturnType<typeof randomKey>;
  readonly #biases: readonly (readonly [id: number, bias: number])[];
  /** For each token of the prompt or the reply, how often it is in the reply. Undefined when no penalty needs it. */
  readonly #counts: Map<number, number> | undefined;
  readonly #promptLength: number;
  #lastId: number | undefined;
  #adjusted: Float32Array = new Float32Array(0);

  constructor(ops: SamplingOps, settings: Sampling, promptIds: readonly number[]) {
    const { seed = -1, noiseKey, logitBias, repetitionPenalty, presencePenalty, frequencyPenalty } = settings;
    this.#ops = ops;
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

  #adjust(logits: Float32Array, subset: Subset | undefined): Float32Array {
    const banned = this.#settings.bannedPairs?.filter(([first]) => first === this.#lastId) ?? [];
    if (!this.#counts && this.#biases.length + banned.length === 0) return logits;
    const { repetitionPenalty, presencePenalty, frequencyPenalty } = this.#settings;
    if (this.#adjusted.length < logits.length) this.#adjusted = new Float32Array(logits.length);
    const adjusted = this.#adjusted.subarray(0, logits.length);
    adjusted.set(logits);
    const placeOf = (id: number): number | undefined => (subset ? subset.places.get(id) : id);
    for (const [id, bias] of this.#biases) {
      const place = placeOf(id);
      if (place !== undefined) adjusted[place] = (adjusted[place] as number) + bias;
    }
    for (const [id, count] of this.#counts ?? []) {
      const place = placeOf(id);
      if (place === undefined) continue;
      const logit = adjusted[place] as number;
      const scaled = logit > 0 ? logit / repetitionPenalty : logit * repetitionPenalty;
      adjusted[place] = scaled - (count > 0 ? presencePenalty + count * frequencyPenalty : 0);
    }
    for (const [, id] of banned) {
      const place = placeOf(id);
      if (place !== undefined) adjusted[place] = NEVER;
    }
    return adjusted;
  }

  #topPAt(position: number): number {
    const { topP, topPDecay } = this.#settings;
    return topPDecay ? Math.max(topPDecay.least, topP * topPDecay.factor ** (position - this.#promptLength)) : topP;
  }

  /** The token at `position`, or its place if the logits are a subset's. They must be finite, and are left as they are. */
  sample(modelLogits: Float32Array, position: number, subset?: Subset): number {
    const { temperature, topK, minP } = this.#settings;
    const topP = this.#topPAt(position);
    const [ops, key, logits] = [this.#ops, this.#key, this.#adjust(modelLogits, subset)];
    const best = (): number => ops.draw(logits, 0, -Infinity, key, position);
    if (temperature < COLDEST) return best();
    const kthLogit =
      topK > 0 && topK < logits.length ? (logits[topTokens(logits, topK)[0] as number] as number) : -Infinity;
    if (topP === 1 && minP === 0) return ops.draw(logits, temperature, kthLogit, key, position, subset?.ids);
    const peak = logits[best()] as number;
    const logMassAllowed = topP === 1 ? Infinity : Math.log(topP) + ops.logSumExp(logits, temperature, kthLogit);
    // A token is within top-p if those above it hold less than p. If the winner is not, then only those above it can
    // be, and they draw again with the same noise. Each round halves the mass on average, and nothing is sorted.
    for (let floor = Math.max(kthLogit, peak + temperature * Math.log(minP)); ; ) {
      const id = ops.draw(logits, temperature, floor, key, position, subset?.ids);
      floor = nextFloatAbove(logits[id] as number);
      if (topP === 1 || floor > peak || ops.logSumExp(logits, temperature, floor) < logMassAllowed) return id;
    }
  }
}
