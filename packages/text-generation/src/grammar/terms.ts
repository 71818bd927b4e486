// Grammars as terms, matched by Brzozowski's derivatives: the derivative of a term by a symbol matches whatever may follow that
// symbol. Equal terms are one object, so they are the states of an automaton that is built only as far as it is used.

/** Symbols below this are bytes. A token that does not count as text is this plus its id. */
export const BYTES: number = 256;

/** A longer text is cut into such pieces, since each derivative copies the rest of its piece. */
const TEXT_PIECE = 32;

export type Range = readonly [first: number, last: number];

/** Cuts the symbols into runs, within each of which a term has one derivative. */
export interface Runs {
  /** The first symbol of each, from 0 upwards. */
  readonly starts: readonly number[];
  readonly ofByte: Uint8Array;
}

export class Term {
  /** Whether it matches anything at all, once that is known. */
  isLive: boolean | undefined;
  runs: Runs | undefined;
  /** A guess at the symbols that it still needs, by which a search is steered. */
  readonly distance: number;
  /** As `Grammar` counts it, once that is known. */
  room: number | undefined;
  /** The derivative for each run. */
  next: (Term | undefined)[] | undefined;

  constructor(
    readonly id: number,
    readonly kind: "symbols" | "text" | "pair" | "any" | "all" | "not" | "repeat" | "rule",
    /** Whether it matches the empty text. */
    readonly mayEnd: boolean,
    /** A rule gets its one part later, so that it can refer to itself. */
    public parts: readonly Term[],
    /** The first and last of `symbols`, or the least and most times of `repeat`. */
    readonly low: number = 0,
    readonly high: number = 0,
    /** Bytes, in Latin-1. */
    readonly text: string = "",
  ) {
    this.isLive = mayEnd || kind === "symbols" || kind === "text" ? true : undefined;
    this.distance = mayEnd ? 0 : distanceOf(this);
  }
}

/** An "all" adds up its parts, so that progress in any of them counts. */
function distanceOf({ kind, parts, low, text }: Term): number {
  if (kind === "any") return parts.reduce((least, { distance }) => Math.min(least, distance), Number.POSITIVE_INFINITY);
  const sum = parts.reduce((total, { distance }) => total + distance, text.length);
  return Math.max(1, kind === "repeat" ? low * sum : sum);
}

/** Keeps the nearest term last and, among equals, the oldest. */
function enqueue(queue: Term[], term: Term): void {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((queue[middle] as Term).distance > term.distance) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, term);
}

/** Apart from `derive`, which would otherwise allocate a closure's scope for every byte of a walk. */
const runOfToken = (starts: readonly number[], symbol: number): number =>
  starts.findLastIndex((start) => start <= symbol);

/** Thrown when `Terms.fuel` runs out. Overflowing the stack throws a RangeError too, and means the same. */
class OutOfFuel extends RangeError {}

/** Makes and derives the terms of one grammar. */
export class Terms {
  /** The steps of work that may still be done. Each takes well under a microsecond. */
  fuel: number = Number.POSITIVE_INFINITY;
  /** How many terms there are. */
  size: number = 0;
  readonly #known: Map<string, Term> = new Map();
  readonly #runs: Map<string, Runs> = new Map();
  /** Whether a rule that is not known to be live is known to be dead. */
  isSettled: boolean = false;
  /** Until then, searches are left to `settle`, which can pause in them. */
  readonly #unsearched: Term[] = [];
  readonly nothing: Term = Object.assign(this.#make("any", false, []), { isLive: false });
  readonly empty: Term = this.#make("text", true, []);
  readonly anything: Term = this.#make("not", true, [this.nothing]);

  spend(steps: number): void {
    this.fuel -= steps;
    if (this.fuel < 0) throw new OutOfFuel();
  }

  #make(kind: Term["kind"], mayEnd: boolean, parts: readonly Term[], low = 0, high = 0, text = ""): Term {
    this.spend(2 + parts.length);
    let key = `${kind}${low},${high},${text}`;
    for (const { id } of parts) key += `,${id}`;
    let term = this.#known.get(key);
    if (!term) {
      term = new Term(this.size++, kind, mayEnd, parts, low, high, text);
      this.#known.set(key, term);
    }
    return term;
  }

  symbols(first: number, last: number = first): Term {
    return first > last ? this.nothing : this.#make("symbols", false, [], first, last);
  }

  #bytes(latin1: string): Term {
    return latin1 === "" ? this.empty : this.#make("text", false, [], 0, 0, latin1);
  }

  text(text: string): Term {
    const bytes = Buffer.from(text).toString("latin1");
    const pieces: Term[] = [];
    for (let at = 0; at < bytes.length; at += TEXT_PIECE) pieces.push(this.#bytes(bytes.slice(at, at + TEXT_PIECE)));
    return this.sequence(...pieces);
  }

  #pair(first: Term, second: Term): Term {
    if (first === this.nothing || second === this.empty) return first;
    if (second === this.nothing || first === this.empty) return second;
    const pair = this.#make("pair", first.mayEnd && second.mayEnd, [first, second]);
    if (first.isLive && second.isLive) pair.isLive = true;
    return pair;
  }

  sequence(...parts: readonly (Term | string)[]): Term {
    return parts.reduceRight<Term>(
      (rest, part) => this.#pair(typeof part === "string" ? this.text(part) : part, rest),
      this.empty,
    );
  }

  /** Flat, in order and without repeats, which is what keeps the derivatives of a regular term finite in number. */
  #combine(kind: "any" | "all", given: readonly Term[], neutral: Term, decisive: Term): Term {
    const distinct: Set<Term> = new Set();
    for (const term of given) {
      if (term === decisive) return decisive;
      if (term.kind === kind) for (const part of term.parts) distinct.add(part);
      else if (term !== neutral) distinct.add(term);
    }
    const parts = [...distinct].sort((one, other) => one.id - other.id);
    if (parts.length < 2) return parts[0] ?? neutral;
    const mayEnd = kind === "any" ? parts.some((part) => part.mayEnd) : parts.every((part) => part.mayEnd);
    if (kind === "all" && distinct.has(this.empty)) return mayEnd ? this.empty : this.nothing;
    return this.#make(kind, mayEnd, parts);
  }

  anyOf(terms: readonly Term[]): Term {
    return this.#combine("any", terms, this.nothing, this.anything);
  }

  /** The terms, like that of `not`, may be recursive only at their ends. */
  allOf(terms: readonly Term[]): Term {
    return this.#combine("all", terms, this.anything, this.nothing);
  }

  not(term: Term): Term {
    return term.kind === "not" ? (term.parts[0] as Term) : this.#make("not", !term.mayEnd, [term]);
  }

  repeat(term: Term, least: number = 0, most: number = Number.POSITIVE_INFINITY): Term {
    if (least > most) return this.nothing;
    if (most === 0 || term === this.empty) return this.empty;
    if (term === this.nothing) return least === 0 ? this.empty : term;
    return this.#make("repeat", term.mayEnd || least === 0, [term], term.mayEnd ? 0 : least, most);
  }

  optional(term: Term): Term {
    return this.anyOf([this.empty, term]);
  }

  /** Its part must not match the empty text, nor start with the rule itself. */
  rule(): Term {
    return new Term(this.size++, "rule", false, []);
  }

  /** Finds which rules can ever end, pausing after each. All of them have their parts, and are listed from the top down. */
  *settle(rules: readonly Term[]): Generator<void> {
    for (let open = rules.toReversed(), before = 0; open.length !== before; ) {
      before = open.length;
      for (const rule of open) {
        do {
          for (const term of this.#unsearched.splice(0)) if (term.isLive === undefined) yield* this.#search(term);
          if (this.isLive(rule.parts[0] as Term)) rule.isLive = true;
        } while (!rule.isLive && this.#unsearched.length > 0);
        yield;
      }
      open = open.filter(({ isLive }) => !isLive);
    }
  }

  isLive(term: Term): boolean {
    if (term.isLive !== undefined) return term.isLive;
    this.spend(1);
    const { kind, parts } = term;
    if (kind === "all" || kind === "not") {
      if (this.isSettled) for (const _ of this.#search(term));
      else this.#unsearched.push(term);
      return term.isLive === true;
    }
    const test = (part: Term): boolean => this.isLive(part);
    const isLive = kind !== "rule" && (kind === "any" ? parts.some(test) : parts.every(test));
    if (isLive || this.isSettled) term.isLive = isLive;
    return isLive;
  }

  /** Sets `isLive`, by looking for a text that the term matches, from whichever derivative seems nearest to one. */
  *#search(start: Term): Generator<void> {
    const sources: Map<Term, Term | undefined> = new Map([[start, undefined]]);
    const queue = [start];
    for (let term = queue.pop(); term; term = queue.pop()) {
      for (const symbol of this.runsOf(term).starts) {
        this.spend(1);
        const next = this.derive(term, symbol);
        if (next.isLive) {
          for (let step: Term | undefined = term; step; step = sources.get(step)) step.isLive = true;
          return;
        }
        if (next.isLive === false || sources.has(next)) continue;
        sources.set(next, term);
        enqueue(queue, next);
      }
      yield;
    }
    for (const term of sources.keys()) term.isLive = false;
  }

  /** The parts in which the term's first symbol may lie. */
  #leading({ kind, parts }: Term): readonly Term[] {
    return kind === "pair" && !parts[0]?.mayEnd ? parts.slice(0, 1) : parts;
  }

  #runsFrom(cuts: readonly number[]): Runs {
    this.spend(cuts.length);
    const starts = [...new Set([0, ...cuts])].sort((one, other) => one - other);
    const key = starts.join();
    let runs = this.#runs.get(key);
    if (!runs) {
      runs = { starts, ofByte: new Uint8Array(BYTES) };
      for (const [run, start] of starts.entries()) runs.ofByte.fill(run, start);
      this.#runs.set(key, runs);
    }
    return runs;
  }

  runsOf(term: Term): Runs {
    if (term.runs) return term.runs;
    const { kind, low, high, text } = term;
    if (kind === "symbols") term.runs = this.#runsFrom([low, high + 1]);
    else if (text) term.runs = this.runsOf(this.symbols(text.charCodeAt(0)));
    else {
      const all = [...new Set(this.#leading(term).map((part) => this.runsOf(part)))];
      term.runs = all.length === 1 ? (all[0] as Runs) : this.#runsFrom(all.flatMap(({ starts }) => starts));
    }
    return term.runs;
  }

  derive(term: Term, symbol: number): Term {
    const { starts, ofByte } = term.runs ?? this.runsOf(term);
    const run = symbol < BYTES ? (ofByte[symbol] as number) : runOfToken(starts, symbol);
    term.next ??= new Array(starts.length);
    term.next[run] ??= this.#deriveAnew(term, symbol);
    return term.next[run];
  }

  #deriveAnew(term: Term, symbol: number): Term {
    const { kind, parts, low, high, text } = term;
    this.spend(1 + (parts.length >> 2));
    if (kind === "symbols") return symbol >= low && symbol <= high ? this.empty : this.nothing;
    if (kind === "text") return text.charCodeAt(0) === symbol ? this.#bytes(text.slice(1)) : this.nothing;
    const derived = this.#leading(term).map((part) => this.derive(part, symbol));
    if (kind === "any") return this.anyOf(derived);
    if (kind === "all") return this.allOf(derived);
    const [first, second] = derived as [Term, Term?];
    if (kind === "not") return this.not(first);
    if (kind === "rule" || (first === this.nothing && !second)) return first;
    if (kind === "repeat") return this.#pair(first, this.repeat(parts[0] as Term, Math.max(0, low - 1), high - 1));
    const within = this.#pair(first, parts[1] as Term);
    return second ? this.anyOf([within, second]) : within;
  }

  /** The derivative, if any text can complete it. */
  step(term: Term, symbol: number): Term | undefined {
    const next = this.derive(term, symbol);
    return (next.isLive ?? this.isLive(next)) ? next : undefined;
  }

  /** The symbols that may come next. */
  symbolsAfter(term: Term): Range[] {
    const { starts } = this.runsOf(term);
    return starts.flatMap((start, run): Range[] =>
      this.step(term, start) ? [[start, (starts[run + 1] ?? Number.POSITIVE_INFINITY) - 1]] : [],
    );
  }
}
