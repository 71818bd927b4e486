// A GLM model reads the whole prompt, Part A, and then writes what belongs in each of its masks in turn.
import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";

export interface BlankTokens {
  readonly start: number;
  readonly open: number;
  readonly close: number;
  readonly end: number;
  readonly longMask: number;
  readonly masks: readonly number[];
}

export function blankTokensOf(tokenizer: Tokenizer): BlankTokens {
  const idOf = (token: string): number => {
    const id = tokenizer.specialId(token);
    if (id === undefined)
      throw new InputError(
        `The model fills blanks, but its tokenizer has no ${token}. The folder's files do not belong together.`,
      );
    return id;
  };
  const [start, open, close, longMask] = [idOf("[CLS]"), idOf("[sop]"), idOf("[eop]"), idOf("[gMASK]")];
  return {
    start,
    open,
    close,
    longMask,
    end: tokenizer.endOfTextId as number,
    masks: [idOf("[MASK]"), idOf("[sMASK]"), longMask],
  };
}

/** Part A and the token that opens its first blank. A prompt without a mask is continued. Its own result it leaves as it is. */
export function framePrompt(given: readonly number[], { start, open, end, longMask, masks }: BlankTokens): number[] {
  const ids = given.slice(given[0] === start ? 1 : 0, given.at(-1) === open ? -1 : undefined);
  if (!ids.some((id) => masks.includes(id))) ids.push(longMask);
  return [start, ...ids, ...(ids.at(-1) === longMask || ids.at(-1) === end ? [] : [end]), open];
}

/** One request's way through its blanks. */
export class Blanks {
  /** The length of Part A. */
  readonly prefix: number;
  /** Whether its only mask ends it, so that the reply is the continuation and not the whole text. */
  readonly continues: boolean;
  readonly #prompt: readonly number[];
  readonly #masks: readonly number[];
  /** The position of each opening token so far. */
  readonly #openings: number[];
  /** The tokens of Part A that are in the reply. */
  #copied: number = 1;

  constructor(
    framed: readonly number[],
    readonly tokens: BlankTokens,
  ) {
    this.prefix = framed.length - 1;
    this.#prompt = framed.slice(0, framed.at(-2) === tokens.end ? -2 : -1);
    this.#masks = [...this.#prompt.keys()].filter((at) => tokens.masks.includes(framed[at] as number));
    this.#openings = [this.prefix];
    this.continues = this.#masks[0] === this.prefix - 1;
    if (this.continues) this.#copied = this.prefix;
  }

  /** The two positions of the token at `index`, which may be a draft. */
  positionsAt(index: number): [first: number, second: number] {
    const blank = this.#openings.findLastIndex((opening) => opening <= index);
    return blank < 0 ? [index, 0] : [this.#masks[blank] as number, index - (this.#openings[blank] as number) + 1];
  }

  /** Moves to the next blank, which opens at `index`. False if there is none. */
  advance(index: number): boolean {
    return this.#openings.push(index) <= this.#masks.length;
  }

  /** The prompt's own tokens that the reply has now reached: those before the open blank or, with `all`, the rest. */
  takeText(all: boolean = false): number[] {
    const mask = (all ? undefined : this.#masks[this.#openings.length - 1]) ?? this.#prompt.length;
    const text = this.#prompt.slice(this.#copied, mask);
    this.#copied = Math.max(this.#copied, mask + 1);
    return text;
  }
}
