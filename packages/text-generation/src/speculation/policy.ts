import type { Head } from "@offramp/early-exit";
import type { DraftCosts } from "./costs.js";
import { type HeadRecord, RANKS } from "./head-record.js";

/** A draft must be expected to repay its cost this many times, because drafts make tokens cheaper, and estimates are rough. */
const MARGIN = 1.35;
/** The share of a head's cost that goes on reading a row, before its logits. */
const READING = 0.5;

/** A position at which a head could be asked. */
export interface Asking {
  /** That all the drafts before it are right. */
  readonly chance: number;
  /** Of its best guess so far. */
  readonly known: number;
  /** The rows that the head would have to read. */
  readonly behind: number;
}

/**
 * Weighs drafts: the chance that one is accepted, times the time that a token takes, against the time that drafting and
 * checking it take. Times are in passes over one row. This can change a reply only by rounding.
 */
export class DraftPolicy {
  /** With no drafts. The busier a pass is, the less a token costs in it, and the less there is to gain. */
  tokenTime: number = 1;
  #sequences: number = 1;

  constructor(readonly costs: DraftCosts) {}

  startStep(writingSequences: number): void {
    this.#sequences = Math.max(1, writingSequences);
    this.tokenTime = this.costs.pass.of(this.#sequences) / this.#sequences;
  }

  /** Of checking a draft as one more than `rows`. One that follows a head's answer takes a pass through the layers below. */
  gainOfChecking(chance: number, rows: number, head?: Head): number {
    const layers = head ? this.costs.ofExit(head).layers / this.#sequences : 0;
    return (chance * this.tokenTime) / MARGIN - this.costs.pass.ofNextRow(rows) - layers;
  }

  costOfAsking(head: Head, behind: number): number {
    return this.costs.ofExit(head).head * (1 + READING * (behind - 1)) * this.tokenTime;
  }

  /** If the head answers as it has lately. */
  gainOfAsking(head: Head, { lifts }: HeadRecord, { chance, known, behind }: Asking, rows: number): number {
    // A gain is linear in the chance.
    const [ofFirst, ofOther] = [this.gainOfChecking(chance * known, rows, head), this.gainOfChecking(0, rows)];
    const ofLift = this.gainOfChecking(chance * (1 - known), rows) - ofOther;
    let sum = 0;
    for (let at = 0; at < lifts.length; at++)
      sum += Math.max(0, (at % RANKS === 0 ? ofFirst : ofOther) + ofLift * (lifts[at] as number));
    const without = Math.max(0, this.gainOfChecking(chance * known, rows));
    return (sum * RANKS) / lifts.length - without - this.costOfAsking(head, behind);
  }
}
