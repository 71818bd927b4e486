import type { PackedHead } from "@offramp/early-exit";
import { Acceptance } from "./acceptance.js";
import type { Costs } from "./costs.js";
import { LONGEST_MATCH } from "./lookup.js";

const CONFIDENCE_GRADES = 10;
/** A draft must be expected to repay its cost this many times, because the estimates of both are rough. */
const MARGIN = 1.2;
/** The share of the time that goes on asking a head that does not pay, in case it has begun to. */
const PROBING = 0.01;

export const gradeOfConfidence = (confidence: number): number =>
  Math.min(CONFIDENCE_GRADES - 1, Math.floor(confidence * CONFIDENCE_GRADES));
export const gradeOfMatch = (matched: number): number => Math.min(LONGEST_MATCH, matched) - 1;

/**
 * Weighs drafts: the chance that one is accepted, times the time that a token takes, against the time that drafting and
 * checking it take. Chances are learnt from all requests. None of this can change a reply.
 */
export class DraftPolicy {
  readonly lookup: Acceptance = new Acceptance(Array.from({ length: LONGEST_MATCH }, (_, grade) => (grade + 1) / 10));
  readonly #records: Map<string, Acceptance> = new Map();
  #sequences: number = 1;
  #tokenWorth: number = 1;
  #probeCredit: number = 0;

  constructor(readonly costs: Costs) {}

  /** The busier a pass is, the less a token costs in it, and the less there is to gain. */
  startStep(writingSequences: number): void {
    this.#sequences = Math.max(1, writingSequences);
    this.#tokenWorth = (1 + this.costs.row * (this.#sequences - 1)) / this.#sequences / MARGIN;
    this.#probeCredit = Math.min(1, this.#probeCredit + PROBING);
  }

  /** A first draft reads verified states and later ones do not, and greedy choices are graded on another scale. */
  recordOf(head: PackedHead, isFirst: boolean, isGreedy: boolean): Acceptance {
    const key = `${head.layer} ${isFirst} ${isGreedy}`;
    const record =
      this.#records.get(key) ??
      new Acceptance(Array.from({ length: CONFIDENCE_GRADES }, (_, grade) => (grade + 0.5) / CONFIDENCE_GRADES));
    this.#records.set(key, record);
    return record;
  }

  /** Of checking a draft that has this chance. One from a head takes a pass of its own through the layers below. */
  gainOfChecking(chance: number, head?: PackedHead): number {
    return chance * this.#tokenWorth - this.costs.row - (head ? this.costs.ofExit(head).layers / this.#sequences : 0);
  }

  /** Of asking a head for a draft, after drafts that are all right with the chance `chain`. */
  gainOfAsking(head: PackedHead, record: Acceptance, chain: number): number {
    return record.expect((rate) => Math.max(0, this.gainOfChecking(chain * rate, head))) - this.#costOfAsking(head);
  }

  /** Whether to ask a head that is not expected to pay. */
  probes(head: PackedHead): boolean {
    if (this.#probeCredit < Math.min(1, this.costs.ofExit(head).head)) return false;
    this.#probeCredit = 0;
    return true;
  }

  #costOfAsking(head: PackedHead): number {
    return (this.costs.ofExit(head).head * (1 + this.costs.row * (this.#sequences - 1))) / this.#sequences;
  }
}
