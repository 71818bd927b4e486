// Compiles formats between the engine's passes, and keeps them. It is imported only once a request has a format.
import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { compileFormat } from "./compile.js";
import { Constraint } from "./constraint.js";
import type { Format } from "./format.js";
import { Grammar } from "./grammar.js";
import { Terms } from "./terms.js";
import { readVocabulary, type Vocabulary } from "./vocabulary.js";

/** The work of compiling: for the largest step that cannot pause, and in all. */
const FUEL = { step: 200_000, whole: 1_500_000 } as const;
/** Of the engine's thread, before a pass has its turn. */
const SLICE_MS = 5;
const KEPT = { grammars: 256, bytes: 100e6 } as const;

interface Entry {
  readonly ready: Promise<Grammar>;
  grammar?: Grammar;
}

export class Grammars {
  /** The least recently used first. */
  readonly #entries: Map<string, Entry> = new Map();
  #vocabulary: Promise<Vocabulary> | undefined;
  /** Slices wait in this line, so that a pass waits for one however many formats are being compiled. */
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(private readonly tokenizer: Tokenizer) {}

  /** Requests share a grammar only if they have the same salt, so that timing tells none what another has asked. */
  async constrain(format: Format, endTokens: readonly number[], salt?: string): Promise<Constraint> {
    const entries = this.#entries;
    const key = createHash("sha256")
      .update(JSON.stringify([salt, endTokens, format]))
      .digest("base64");
    this.#trim();
    const entry: Entry = entries.get(key) ?? { ready: this.#compile(format, endTokens) };
    entries.delete(key);
    entries.set(key, entry);
    entry.grammar = await entry.ready.catch((error: unknown) => {
      entries.delete(key);
      throw error;
    });
    return new Constraint(entry.grammar);
  }

  /** Grammars grow as they are used. One that is dropped serves its requests to their end. */
  #trim(): void {
    let bytes = 0;
    for (const [age, [key, { grammar }]] of [...this.#entries].reverse().entries()) {
      bytes += grammar?.bytes ?? 0;
      if (bytes > KEPT.bytes || age >= KEPT.grammars) this.#entries.delete(key);
    }
  }

  async #inSlices<Result>(next: () => IteratorResult<void, Result>): Promise<Result> {
    for (;;) {
      this.#lastTurn = this.#lastTurn.then(() => nextTurn());
      await this.#lastTurn;
      const end = performance.now() + SLICE_MS;
      do {
        const { done, value } = next();
        if (done) return value;
      } while (performance.now() < end);
    }
  }

  async #compile(format: Format, endTokens: readonly number[]): Promise<Grammar> {
    const { tokenizer } = this;
    const ends = endTokens.filter((id) => id < tokenizer.vocabSize);
    const terms = new Terms();
    const work = compileFormat(terms, format, tokenizer.vocabSize, ends);
    let left: number = FUEL.whole;
    const compiled = await this.#inSlices(() => {
      const given = Math.min(left, FUEL.step);
      terms.fuel = given;
      const result = work.next();
      left -= given - terms.fuel;
      return result;
    }).catch((error: unknown) => {
      if (!(error instanceof RangeError)) throw error;
      const problem = "It is too complex to compile. Simplify its patterns, or give it fewer choices.";
      throw new InputError(problem, { key: "schema", fault: "schema-too-complex" });
    });
    const reading = readVocabulary(tokenizer);
    this.#vocabulary ??= this.#inSlices(() => reading.next());
    return new Grammar(terms, compiled, await this.#vocabulary, ends);
  }
}
