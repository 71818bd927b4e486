import type { SpareRows } from "@offramp/early-exit";
import type { Backend, ScoredPlace, Tensor, TensorRow } from "@offramp/kernels";
import { consume } from "@offramp/transformer";
import type { Subset } from "../sampling.js";

/** How many ids a request may add to a head's own. When they are used up, the oldest give way. */
export const SPARE_PLACES: number = 256;

/** For the text's own ids, from a head that sees no context and so would not know that a text repeats its words. */
const BONUS = 1;

/** A head's reduced vocabulary, and the ids that one request's text and the full model's runners-up have brought in. */
export class ContextVocabulary implements Subset {
  ids: Int32Array;
  /** These two have room for the spare places. */
  readonly #ids: Int32Array;
  readonly #bonuses: Float32Array;
  readonly #sparePlaces: Map<number, number> = new Map();
  readonly #inText: Set<number> = new Set();
  /** The ids that wait for a place, oldest first. */
  readonly #waiting: Set<number> = new Set();
  #tokensRead: number = 0;
  #nextSpare: number = 0;

  constructor(
    private readonly ops: Backend,
    private readonly fixed: Subset,
    private readonly spare: SpareRows,
    /** Whether the head knows no more of the text than its last two positions. */
    private readonly isBlind: boolean,
  ) {
    this.ids = fixed.ids;
    this.#ids = new Int32Array(fixed.ids.length + SPARE_PLACES);
    this.#ids.set(fixed.ids);
    this.#bonuses = new Float32Array(this.#ids.length);
  }

  placeOf(id: number): number | undefined {
    return this.fixed.placeOf(id) ?? this.#sparePlaces.get(id);
  }

  noteRunnersUp(top: readonly ScoredPlace[]): void {
    for (let rank = 0; rank < top.length; rank++) this.#note((top[rank] as ScoredPlace).place);
  }

  /** Takes in the tokens that are new since the last call, and gives a place to each id that waits. */
  follow(tokens: readonly number[]): void {
    for (; this.#tokensRead < tokens.length; this.#tokensRead++) {
      this.#inText.add(tokens[this.#tokensRead] as number);
      this.#note(tokens[this.#tokensRead] as number);
    }
    if (this.#waiting.size === 0) return;
    const ids = Int32Array.from(this.#waiting).slice(-SPARE_PLACES);
    this.#waiting.clear();
    const room = SPARE_PLACES - this.#nextSpare;
    this.#place(ids.subarray(0, room));
    if (ids.length > room) this.#place(ids.subarray(room));
  }

  /** [1, ids.length], from the head's logits over its own vocabulary, and its features, which are one row. */
  logits({ tensor, row }: TensorRow, features: Tensor): Tensor {
    const { ops } = this;
    const { length } = this.fixed.ids;
    return ops.build([1, this.ids.length], (logits) => {
      logits.set(ops.view(tensor).subarray(row * length, (row + 1) * length));
      if (logits.length > length)
        consume(this.spare.logits(features), (more) =>
          logits.set(ops.view(more).subarray(0, logits.length - length), length),
        );
      if (this.isBlind) addTo(logits, this.#bonuses);
    });
  }

  #note(id: number): void {
    const place = this.placeOf(id);
    if (place === undefined) this.#waiting.add(id);
    else this.#setBonus(place);
  }

  #setBonus(place: number): void {
    this.#bonuses[place] = this.#inText.has(this.#ids[place] as number) ? BONUS : 0;
  }

  /** `ids` fit before the end of the spare places. */
  #place(ids: Int32Array): void {
    const first = this.fixed.ids.length + this.#nextSpare;
    this.spare.set(this.#nextSpare, ids);
    for (let at = 0; at < ids.length; at++) {
      const id = ids[at] as number;
      if (first + at < this.ids.length) this.#sparePlaces.delete(this.#ids[first + at] as number);
      this.#sparePlaces.set(id, first + at);
      this.#ids[first + at] = id;
      this.#setBonus(first + at);
    }
    this.#nextSpare = (this.#nextSpare + ids.length) % SPARE_PLACES;
    this.ids = this.#ids.subarray(0, Math.max(this.ids.length, first + ids.length));
  }
}

function addTo(sums: Float32Array, terms: Float32Array): void {
  for (let at = 0; at < sums.length; at++) (sums[at] as number) += terms[at] as number;
}
