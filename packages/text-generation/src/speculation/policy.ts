import type { Head } from "@offramp/early-exit";
import { Acceptance } from "./acceptance.js";
import { CANDIDATES } from "./candidates.js";
import type { DraftCosts } from "./costs.js";
import { LONGEST_MATCH } from "./lookup.js";

const CONFIDENCE_GRADES = 10;
/** A draft must be expected to repay its cost this many times, because the estimates of both are rough. */
const MARGIN = 1.2;
/** The share of the time that goes on asking a head that does not pay, in case it has begun to. */
const PROBING = 0.01;

/** Finer at the low end, where the decisions are close. */
export const gradeOfConfidence = (confidence: number): number =>
  Math.min(CONFIDENCE_GRADES - 1, Math.floor(Math.sqrt(confidence) * CONFIDENCE_GRADES));
/** Until there are outcomes: a candidate's probability, moved towards what is usual at its rank. */
const priorsOf = (rank: number): number[] =>
  Array.from(
    { length: CONFIDENCE_GRADES },
    (_, grade) => (((grade + 0.5) / CONFIDENCE_GRADES) ** 2 + 0.2) / (1.2 + rank),
  );
export const gradeOfMatch = (matched: number): number => Math.min(LONGEST_MATCH, matched) - 1;

/**
 * Weighs drafts: the chance that one is accepted, times the time that a token takes, against the time that drafting and
 * checking it take. Chances are learnt from all requests. This can change a reply only by rounding.
 */
export class DraftPolicy {
  readonly lookup: Acceptance = new Acceptance(Array.from({ length: LONGEST_MATCH }, (_, grade) => (grade + 1) / 10));
  readonly #records: Map<string, readonly Acceptance[]> = new Map();
  #sequences: number = 1;
  #tokenWorth: number = 1;
  #probeCredit: number = 0;

  constructor(readonly costs: DraftCosts) {}

  /** The busier a pass is, the less a token costs in it, and the less there is to gain. */
  startStep(writingSequences: number): void {
    this.#sequences = Math.max(1, writingSequences);
    this.#tokenWorth = this.costs.pass.of(this.#sequences) / this.#sequences / MARGIN;
    this.#probeCredit = Math.min(1, this.#probeCredit + PROBING);
  }

  /**
   * One for each of a head's candidates. A first draft reads verified states and later ones do not, and greedy choices
   * are graded on another scale.
   */
  recordsOf(head: Head, isFirst: boolean, isGreedy: boolean): readonly Acceptance[] {
    const key = `${head.layer} ${isFirst} ${isGreedy}`;
    const records =
      this.#records.get(key) ?? Array.from({ length: CANDIDATES }, (_, rank) => new Acceptance(priorsOf(rank)));
    this.#records.set(key, records);
    return records;
  }

  /** Of checking a draft as one more than `rows`. A head's first choice takes a pass through the layers below. */
  gainOfChecking(chance: number, rows: number, head?: Head): number {
    const layers = head ? this.costs.ofExit(head).layers / this.#sequences : 0;
    return chance * this.#tokenWorth - this.costs.pass.ofNextRow(rows) - layers;
  }

  /** Of asking a head for a draft, after drafts that are all right with the chance `chain`. */
  gainOfAsking(head: Head, records: readonly Acceptance[], chain: number, rows: number): number {
    return records.reduce(
      (sum, record, rank) =>
        sum +
        record.expect((rate) => Math.max(0, this.gainOfChecking(chain * rate, rows, rank === 0 ? head : undefined))),
      -this.#costOfAsking(head),
    );
  }

  /** Whether to ask a head that is not expected to pay. */
  probes(head: Head): boolean {
    if (this.#probeCredit < Math.min(1, this.costs.ofExit(head).head)) return false;
    this.#probeCredit = 0;
    return true;
  }

  #costOfAsking(head: Head): number {
    return (this.costs.ofExit(head).head * this.costs.pass.of(this.#sequences)) / this.#sequences;
  }
}
