import type { SpareRows } from "@offramp/early-exit";
import type { Backend, ScoredPlace, Tensor, TensorRow } from "@offramp/kernels";
import { consume } from "@offramp/transformer";
import type { Row } from "../row.js";
import type { Subset } from "../sampling.js";
import type { Sequence } from "../sequence.js";

/** How many ids a request may add to a head's own. When they are used up, the oldest give way. */
export const SPARE_PLACES: number = 256;

/**
 * A head that sees little context does not know that a text repeats its words, so the text's ids get a bonus. A fixed one
 * would harm a head that does well without, so each request learns its own: it moves until first choices are ids of the text as
 * often as the true tokens are. The nth outcome moves it by `pace` / (n + `caution`).
 */
const BONUS = { most: 1.5, pace: 6, caution: 20 };

type Text = Pick<Sequence, "tokens" | "isOwn">;

/** A head's reduced vocabulary, and the ids that one request's text and the full model's runners-up have brought in. */
export class ContextVocabulary implements Subset {
  ids: Int32Array;
  /** These two have room for the spare places. */
  readonly #ids: Int32Array;
  readonly #isInText: Uint8Array;
  readonly #sparePlaces: Map<number, number> = new Map();
  readonly #inText: Set<number> = new Set();
  /** The ids that wait for a place, oldest first. */
  readonly #waiting: Set<number> = new Set();
  /** The head's first choices since the text last grew. */
  readonly #guesses: { after: Row; id: number }[] = [];
  #bonus: number = 0;
  #outcomes: number = 0;
  #tokensRead: number = 0;
  #nextSpare: number = 0;

  constructor(
    private readonly ops: Backend,
    private readonly fixed: Subset,
    private readonly spare: SpareRows,
  ) {
    this.ids = fixed.ids;
    this.#ids = new Int32Array(fixed.ids.length + SPARE_PLACES);
    this.#ids.set(fixed.ids);
    this.#isInText = new Uint8Array(this.#ids.length);
  }

  placeOf(id: number): number | undefined {
    return this.fixed.placeOf(id) ?? this.#sparePlaces.get(id);
  }

  noteRunnersUp(top: readonly ScoredPlace[]): void {
    for (let rank = 0; rank < top.length; rank++) this.#note((top[rank] as ScoredPlace).place);
  }

  /** The bonus learns from these. */
  noteGuess(after: Row, id: number): void {
    this.#guesses.push({ after, id });
  }

  /** Takes in the tokens that are new since the last call, and gives a place to each id that waits. */
  follow(text: Text): void {
    const { tokens } = text;
    if (this.#tokensRead < tokens.length) this.#learn(text);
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
      if (this.#bonus > 0) addWhere(logits, this.#isInText, this.#bonus);
    });
  }

  #learn(text: Text): void {
    for (const { after, id } of this.#guesses) {
      const actual = text.tokens[after.position + 1];
      if (actual === undefined || !text.isOwn(after)) continue;
      const error = Number(this.#inText.has(actual)) - Number(this.#inText.has(id));
      const moved = this.#bonus + (BONUS.pace * error) / (this.#outcomes++ + BONUS.caution);
      this.#bonus = Math.min(BONUS.most, Math.max(0, moved));
    }
    this.#guesses.length = 0;
  }

  #note(id: number): void {
    const place = this.placeOf(id);
    if (place === undefined) this.#waiting.add(id);
    else this.#isInText[place] = Number(this.#inText.has(id));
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
      this.#isInText[first + at] = Number(this.#inText.has(id));
    }
    this.#nextSpare = (this.#nextSpare + ids.length) % SPARE_PLACES;
    this.ids = this.#ids.subarray(0, Math.max(this.ids.length, first + ids.length));
  }
}

function addWhere(sums: Float32Array, mask: Uint8Array, amount: number): void {
  for (let at = 0; at < sums.length; at++) (sums[at] as number) += amount * (mask[at] as number);
}
