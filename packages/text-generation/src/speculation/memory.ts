import type { Head } from "@offramp/early-exit";
import { Weights } from "./clues.js";
import { HeadRecord } from "./head-record.js";
import { Successors } from "./successors.js";

/** Of the table of one request, and of one that lasts. A slot takes 69 bytes. */
const SLOTS = { request: 2 ** 12, salt: 2 ** 15 };
/** The least recently used is forgotten. */
const MOST_SALTS = 32;

/** The most that lookups which have paid can put by, in passes, for a stretch of text where they do not. */
const MOST_CREDIT = 4;
/** The share of the time that goes on lookups which do not pay, in case they have begun to, and likewise on a head. */
const PROBING = 0.005;

/** What drafting has learnt from the requests of one model and `cacheSalt`. Nothing in it touches the timing of any other's. */
export class Memory {
  /** Greedy choices have other odds than sampled ones, so each array has both. */
  readonly #weights: readonly Weights[] = [new Weights(false), new Weights(false)];
  readonly #records: Map<Head, readonly HeadRecord[]> = new Map();
  #successors: Successors | undefined;
  #credit: number = 0;
  #headCredit: number = 0;

  /** For a new request. Those of one salt may be strangers', so they share how far to trust a clue, but no tokens unless they ask to. */
  successors(isShared: boolean = false): Successors {
    if (!isShared) return new Successors(SLOTS.request);
    this.#successors ??= new Successors(SLOTS.salt);
    return this.#successors;
  }

  weightsOf(isGreedy: boolean): Weights {
    return this.#weights[Number(isGreedy)] as Weights;
  }

  /** A head's first draft reads verified states, and its later ones do not. */
  recordOf(head: Head, isFirst: boolean, isGreedy: boolean): HeadRecord {
    let records = this.#records.get(head);
    if (!records) {
      records = Array.from({ length: 4 }, () => new HeadRecord());
      this.#records.set(head, records);
    }
    return records[2 * Number(isFirst) + Number(isGreedy)] as HeadRecord;
  }

  /** For each sequence that is writing. */
  startStep(tokenTime: number): void {
    this.earn(PROBING * tokenTime);
    this.#headCredit = Math.min(1, this.#headCredit + PROBING * tokenTime);
  }

  /** Lookups pause once they have lost more than one sure draft would save, which in a busy pass is next to nothing. */
  mayLookUp(gainIfSure: number): boolean {
    return this.#credit + gainIfSure >= 0;
  }

  /** Books what a step's lookups were expected to save, less the time that they took. */
  earn(passes: number): void {
    this.#credit = Math.min(MOST_CREDIT, this.#credit + passes);
  }

  /** Whether to ask a head that is not expected to repay this cost. */
  probes(cost: number): boolean {
    if (this.#headCredit < Math.min(1, cost)) return false;
    this.#headCredit = 0;
    return true;
  }
}

export class Memories {
  /** Least recently used first. */
  readonly #bySalt: Map<string, Memory> = new Map();

  of(salt: string): Memory {
    const memory = this.#bySalt.get(salt) ?? new Memory();
    this.#bySalt.delete(salt);
    this.#bySalt.set(salt, memory);
    if (this.#bySalt.size > MOST_SALTS) this.#bySalt.delete(this.#bySalt.keys().next().value as string);
    return memory;
  }
}
