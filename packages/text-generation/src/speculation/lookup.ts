import { CLUE } from "./clues.js";
import type { Guesses, Source } from "./guesses.js";

/** Longer matches count as this long. */
const LONGEST_MATCH = 32;
/** So many tokens are compared beyond the first that differs, and each counts for this share of the one after it. */
const BEYOND = { tokens: 8, decay: 0.8 };
/** What must match before a last token that differs: about two tokens. */
const LEAST_SKIPPED = 1.5;
/** The latest so many occurrences of a token or of a triple are tried, which bounds the work in a long text. */
const MOST_TRIED = 16;
const MOST_OFFERED = 5;

/** The earlier places at which one token followed text like the present. */
interface Continuation {
  readonly id: number;
  /** Of its best match. */
  matched: number;
  beyond: number;
  votes: number;
  latest: number;
}

/** Where each run of `length` tokens has ended, as a list from the latest back. */
class Occurrences {
  readonly #latest: Map<number, number> = new Map();
  readonly #earlier: number[] = [];

  constructor(private readonly length: number) {}

  /** Runs that share a key only cost a comparison. */
  #keyOf(text: readonly number[], end: number): number {
    let key = 0;
    for (let at = Math.max(0, end - this.length + 1); at <= end; at++)
      key = (Math.imul(key, 0x9e3779b1) + (text[at] as number)) >> 0;
    return key & 0x3fffffff;
  }

  /** Takes in the tokens that are new. */
  read(tokens: readonly number[]): void {
    for (let end = this.#earlier.length; end < tokens.length; end++) {
      const key = this.#keyOf(tokens, end);
      this.#earlier.push(this.#latest.get(key) ?? -1);
      this.#latest.set(key, end);
    }
  }

  /** Adds to `places` what lies `gap` after each earlier occurrence of the run that is `gap` before the end of `text`. */
  find(text: readonly number[], gap: number, places: number[]): void {
    if (text.length < gap + this.length) return;
    let end = this.#latest.get(this.#keyOf(text, text.length - 1 - gap)) ?? -1;
    for (let tried = 0; end >= 0 && tried < MOST_TRIED; tried++, end = this.#earlier[end] as number) {
      const place = end + 1 + gap;
      if (place < text.length && !places.includes(place)) places.push(place);
    }
  }
}

/** Prompt lookup: guesses what followed the same words earlier in one sequence, even if one of them has since changed. */
export class Lookup implements Source {
  readonly #singles: Occurrences = new Occurrences(1);
  readonly #triples: Occurrences = new Occurrences(3);

  constructor(
    /** They may grow. */
    private readonly tokens: readonly number[],
    private readonly promptLength: number,
  ) {}

  offer(text: readonly number[], guesses: Guesses): void {
    const found = this.#continuations(text);
    let votes = 0;
    for (const continuation of found) votes += continuation.votes;
    if (found.length > MOST_OFFERED) found.sort((one, other) => other.votes - one.votes).length = MOST_OFFERED;
    for (const { id, matched, beyond, votes: own, latest } of found) {
      if (matched === 0) {
        guesses.note(id, CLUE.skipped, beyond);
        continue;
      }
      guesses.note(id, CLUE.copied);
      guesses.note(id, CLUE.matched, Math.log(matched));
      guesses.note(id, CLUE.share, own / votes);
      guesses.note(id, CLUE.resumed, beyond);
      if (latest >= this.promptLength) guesses.note(id, CLUE.repeated);
      if (latest >= text.length - 3) guesses.note(id, CLUE.near);
    }
  }

  #continuations(text: readonly number[]): Continuation[] {
    const places: number[] = [];
    this.#singles.read(this.tokens);
    this.#triples.read(this.tokens);
    this.#triples.find(text, 0, places);
    this.#singles.find(text, 0, places);
    this.#singles.find(text, 1, places);
    const found: Continuation[] = [];
    for (const place of places) {
      const shift = text.length - place;
      let at = place - 1;
      while (at >= 0 && place - at <= LONGEST_MATCH && text[at] === text[at + shift]) at--;
      const matched = place - 1 - at;
      let beyond = 0;
      for (let back = 1, worth = 1; back <= BEYOND.tokens && back <= at; back++, worth *= BEYOND.decay)
        if (text[at - back] === text[at - back + shift]) beyond += worth;
      if (matched > 0 || beyond >= LEAST_SKIPPED) count(found, text[place] as number, place, matched, beyond);
    }
    return found;
  }
}

function count(found: Continuation[], id: number, place: number, matched: number, beyond: number): void {
  const votes = (matched + 0.3 * beyond) ** 2;
  for (const known of found) {
    if (known.id !== id) continue;
    if (matched > known.matched || (matched === known.matched && beyond > known.beyond)) {
      known.matched = matched;
      known.beyond = beyond;
    }
    known.votes += votes;
    known.latest = Math.max(known.latest, place);
    return;
  }
  found.push({ id, matched, beyond, votes, latest: place });
}
