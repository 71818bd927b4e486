import { randomInt } from "node:crypto";
import { isAllowed, type LogitChange, type RandomKey, randomKey, type Sampling } from "@offramp/kernels";
import type { RequestSettings } from "./defaults.js";
import type { Constraint } from "./grammar/constraint.js";

/** Lower temperatures count as 0. */
export const COLDEST: number = 1e-6;

/** Of a row of logits for only some of the tokens: the id at each place, and the reverse. */
export interface Subset {
  readonly ids: Int32Array;
  placeOf(id: number): number | undefined;
}

function maskOfPlaces(allowed: Int32Array, { ids }: Subset): Int32Array {
  const mask = new Int32Array(Math.ceil(ids.length / 32));
  for (let place = 0; place < ids.length; place++)
    if (isAllowed(allowed, ids[place] as number)) mask[place >> 5] = (mask[place >> 5] as number) | (1 << place);
  return mask;
}

/**
 * Says how one request's tokens are to be drawn. The noise is keyed by seed, prompt, position and token id, so a draw
 * does not depend on any other. Without the prompt, all prompts of one length would meet the same noise, and so get much
 * the same reply.
 */
export class Sampler {
  /** Of its noise. */
  readonly key: RandomKey;
  readonly #settings: RequestSettings;
  readonly #biases: readonly (readonly [id: number, bias: number])[];
  /** For each token of the prompt or the reply, how often it is in the reply. Undefined when no penalty needs it. */
  readonly #counts: Map<number, number> | undefined;
  readonly #promptLength: number;
  #lastId: number | undefined;

  constructor(
    settings: RequestSettings,
    promptIds: readonly number[],
    private readonly constraint?: Constraint,
  ) {
    const { seed = -1, noiseKey, logitBias, repetitionPenalty, presencePenalty, frequencyPenalty } = settings;
    this.#settings = settings;
    this.#promptLength = promptIds.length;
    this.#lastId = promptIds.at(-1);
    this.key = noiseKey ?? randomKey(seed < 0 ? randomInt(2 ** 32) : seed, "sampling", promptIds.join());
    this.#biases = Object.entries(logitBias).map(([id, bias]) => [Number(id), bias]);
    const penalises = repetitionPenalty !== 1 || presencePenalty !== 0 || frequencyPenalty !== 0;
    this.#counts = penalises ? new Map(promptIds.map((id) => [id, 0])) : undefined;
  }

  /** Tells the penalties and the constraint that the reply has grown. */
  record(id: number): void {
    this.constraint?.record(id);
    this.#lastId = id;
    this.#counts?.set(id, (this.#counts.get(id) ?? 0) + 1);
  }

  #penalties(drafts: readonly number[], placeOf: (id: number) => number | undefined): LogitChange["penalties"] {
    const { presencePenalty, frequencyPenalty } = this.#settings;
    const counts = this.#counts;
    if (!counts) return [];
    const penalties: [place: number, amount: number][] = [];
    const add = (recorded: number, id: number): void => {
      let count = recorded;
      for (const draft of drafts) if (draft === id) count++;
      const place = placeOf(id);
      if (place !== undefined) penalties.push([place, count > 0 ? presencePenalty + count * frequencyPenalty : 0]);
    };
    counts.forEach(add);
    for (const id of new Set(drafts)) if (!counts.has(id)) add(0, id);
    return penalties;
  }

  #change(drafts: readonly number[], subset: Subset | undefined): LogitChange | undefined {
    const { bannedPairs, repetitionPenalty } = this.#settings;
    const allowed = this.constraint?.stepAfter(drafts).allowed;
    if (!this.#counts && this.#biases.length === 0 && !bannedPairs?.length && !allowed) return undefined;
    const lastId = drafts.at(-1) ?? this.#lastId;
    const placeOf = (id: number): number | undefined => (subset ? subset.placeOf(id) : id);
    return {
      biases: this.#biases
        .filter(([id]) => placeOf(id) !== undefined)
        .map(([id, bias]) => [placeOf(id) as number, bias]),
      repetitionPenalty,
      penalties: this.#penalties(drafts, placeOf),
      banned: bannedPairs?.filter(([first]) => first === lastId).flatMap(([, id]) => placeOf(id) ?? []) ?? [],
      allowed: allowed && subset ? maskOfPlaces(allowed, subset) : allowed,
    };
  }

  #topPAt(position: number): number {
    const { topP, topPDecay } = this.#settings;
    return topPDecay ? Math.max(topPDecay.least, topP * topPDecay.factor ** (position - this.#promptLength)) : topP;
  }

  /**
   * For the token at `position`, which follows the recorded tokens and then `drafts`. It is what it would be had those been
   * recorded too, so all the rows of a pass can draw before any draft is known to be right.
   */
  samplingAt(position: number, drafts: readonly number[] = [], subset?: Subset): Sampling {
    const { temperature, topK, minP } = this.#settings;
    return {
      change: this.#change(drafts, subset),
      temperature: temperature < COLDEST ? 0 : temperature,
      topK,
      topP: this.#topPAt(position),
      minP,
      key: this.key,
      position,
    };
  }
}
