import type { ScoredPlace } from "@offramp/kernels";
import type { Row } from "../row.js";
import type { WritingSequence } from "../writing.js";
import { Guesses, type Source } from "./guesses.js";
import { Lookup } from "./lookup.js";
import type { Memory } from "./memory.js";
import { Echoes, type Successors } from "./successors.js";
import { likeliestOf } from "./tallies.js";

/** One sequence's sources of guesses that need no head. */
export class Drafting {
  readonly #sources: Source[] = [];
  readonly #recycled: { readonly successors: Successors; readonly echoes: Echoes } | undefined;
  /** The sequence's tokens, and any drafts while the sources read it. */
  readonly #text: number[] = [];

  constructor(
    private readonly sequence: WritingSequence,
    readonly memory: Memory,
  ) {
    if (!sequence.settings.promptLookup) return;
    this.#sources.push(new Lookup(sequence.tokens, sequence.promptLength));
    if (!sequence.hasRunnersUp) return;
    this.#recycled = { successors: memory.successors(sequence.settings.shareDrafts), echoes: new Echoes() };
    this.#sources.push(this.#recycled.successors, this.#recycled.echoes);
  }

  /** At the token after the sequence's and then `drafts`. `allowed` is any grammar's mask for it. Unless it `looksUp`, there are none yet. */
  guess(drafts: readonly number[], allowed: Int32Array | undefined, looksUp: boolean): Guesses {
    const { tokens, sampler, settings, isGreedy } = this.sequence;
    const temperature = isGreedy ? 0 : settings.temperature;
    const guesses = new Guesses({ key: sampler.key, position: tokens.length + drafts.length, temperature, allowed });
    if (!looksUp) return guesses;
    const text = this.#text;
    while (text.length < tokens.length) text.push(tokens[text.length] as number);
    for (const id of drafts) text.push(id);
    for (const source of this.#sources) source.offer(text, guesses);
    for (let left = drafts.length; left > 0; left--) text.pop();
    guesses.weigh(this.memory.weightsOf(isGreedy));
    return guesses;
  }

  get recycles(): boolean {
    return this.#recycled !== undefined;
  }

  /** Takes the likeliest tokens after a row, once the rows before it have given their tokens. */
  recycle(row: Row, top: readonly ScoredPlace[]): void {
    const { sequence } = this;
    const likeliest = likeliestOf(top);
    const before = row.draft?.parent.id ?? sequence.tokens[row.position - 1] ?? -1;
    this.#recycled?.successors.add(before, row.id, likeliest);
    if (!sequence.isOwn(row)) this.#recycled?.echoes.add(row.position + 1, likeliest);
  }
}
