import type { Head } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { HeadRows, Passes } from "../passes.js";
import { type Draft, draftsUpTo, type Row } from "../row.js";
import type { Scheduler } from "../scheduler.js";
import type { Sequence } from "../sequence.js";
import { type History, WritingSequence } from "../writing.js";
import type { Acceptance } from "./acceptance.js";
import { type Candidate, candidatesOf } from "./candidates.js";
import { findContinuation } from "./lookup.js";
import { type DraftPolicy, gradeOfConfidence, gradeOfMatch } from "./policy.js";

/** A head with a cache reads verified tokens along with its next draft, or by itself once this many have gathered. */
const MOST_UNREAD = 16;

/** Of one sequence in a pass. They are sure, so `draftLength` does not limit them. */
const MOST_FORCED = 32;

/** A prediction, which is scored once the true token is known, even if it was not worth a row. */
interface Guess {
  readonly id: number;
  readonly record: Acceptance;
  readonly grade: number;
}

/** A draft beside the chain, for a position where the chain may be wrong. Nothing is drafted after it. */
interface Alternative extends Draft {
  readonly id: number;
  readonly chance: number;
}

/** One sequence's drafting in one step. */
interface Round {
  readonly sequence: WritingSequence;
  /** Of the first draft that the grammar does not force. */
  readonly position: number;
  /** On the length of the chain. */
  readonly limit: number;
  readonly fromLookup: Guess[];
  /** For each position, with the chain's first. */
  readonly fromHead: Guess[][];
  /** They get their rows once the chain has ended. */
  readonly alternatives: Alternative[];
  /** The head that is to be asked next, if any. */
  head: Head | undefined;
  /** The chance that all the drafts so far are right. */
  chain: number;
  /** Stands in for the last state of the position before the newest row. */
  previous: TensorRow | undefined;
}

/** `exit` is the layer of the head that made it, if one did. */
function draftAfterLast({ rows }: WritingSequence, exit: number | null): Draft {
  return { origin: { source: exit === null ? "lookup" : "draft", exit }, parent: rows.at(-1) as Row };
}

/** Adds drafts to the rows of sequences, for the same pass to check. */
export class Speculator {
  #rounds: Round[] = [];
  /** When the step began, moved on by the time that its drafting has taken. Undefined if it says nothing of costs. */
  #timedFrom: number | undefined;
  #rows: number = 0;
  /** Whether any sequence of this step is in that mode. */
  #speculates: boolean = false;
  /** The time of `start`, and the rows before any draft, if this step looks for drafts. */
  #search: { ms: number; rows: number } | undefined;

  constructor(
    private readonly passes: Passes,
    private readonly scheduler: Scheduler,
    private readonly policy: DraftPolicy,
  ) {}

  /** Chooses each sequence's source of drafts, and adds those that the context supplies. */
  start(sequences: readonly Sequence[]): void {
    const { policy } = this;
    const writing = sequences.filter(
      (sequence): sequence is WritingSequence => sequence instanceof WritingSequence && sequence.awaitsToken,
    );
    policy.startStep(writing.length);
    const isPlain =
      writing.length === sequences.length &&
      writing.every(({ rows, mode }) => rows.length === 1 && mode.kind !== "early-exit");
    const start = performance.now();
    this.#timedFrom = isPlain && sequences.length > 0 ? start : undefined;
    this.#rows = sequences.length;
    this.#search = undefined;
    this.#rounds = [];
    this.#speculates = sequences.some(({ mode }) => mode.kind === "speculative");
    if (!this.#speculates || writing.length === 0) return;
    for (const sequence of writing)
      if (sequence.constraint && sequence.mode.kind === "speculative") this.#addForced(sequence);
    const rowsBefore = this.#rows;
    if (policy.costs.searches?.() === false) return;
    this.#rounds = writing.flatMap((sequence) => {
      const { mode, settings, isGreedy, rows } = sequence;
      const forced = draftsUpTo(rows.at(-1) as Row);
      if (mode.kind !== "speculative" || rows.length > 1 + forced.length) return [];
      const limit = Math.min(settings.draftLength, sequence.remaining - 1) - forced.length;
      if (limit <= 0) return [];
      const tokens = forced.length > 0 ? [...sequence.tokens, ...forced] : sequence.tokens;
      const { guesses, worthChecking, gain } = this.#lookUp(settings.promptLookup ? tokens : [], limit);
      // A head reads one new row at a time.
      const exit = forced.length > 0 ? undefined : mode.heads[0];
      const exitGain = exit ? policy.gainOfAsking(exit, policy.recordsOf(exit, true, isGreedy), 1, this.#rows) : 0;
      const asks = exit && (exitGain > gain || (gain === 0 && policy.probes(exit)));
      const copied = guesses.slice(0, worthChecking);
      if (!asks) for (const { id } of copied) if (!this.#add(sequence, id, draftAfterLast(sequence, null))) break;
      const alternatives = copied
        .slice(0, asks ? 1 : 0)
        .map(({ id, record, grade }) => ({ ...draftAfterLast(sequence, null), id, chance: record.rate(grade) }));
      const { lastState: previous } = this.#historyOf(sequence);
      const [position, head] = [tokens.length, asks ? exit : undefined];
      return [{ sequence, position, limit, fromLookup: guesses, fromHead: [], alternatives, head, chain: 1, previous }];
    });
    this.#search = { ms: performance.now() - start, rows: rowsBefore };
  }

  /** Text that the grammar forces is worth its rows however busy the pass is, and may follow the prompt in its own pass. */
  #addForced(sequence: WritingSequence): void {
    const { constraint, rows, remaining } = sequence;
    for (let left = Math.min(MOST_FORCED, remaining - 1); left > 0; left--) {
      const parent = rows.at(-1) as Row;
      const id = constraint?.stepAfter(draftsUpTo(parent)).draft;
      if (id === undefined || !this.#add(sequence, id, { origin: { source: "forced", exit: null }, parent })) return;
    }
  }

  /** Whether any sequence wants drafts from this head in this step. */
  asks(head: Head): boolean {
    return this.#rounds.some((round) => round.head === head);
  }

  /** Drafts for the sequences whose rows have just reached `head`, and brings each draft to the same depth. */
  draftAt(head: Head): void {
    const { passes } = this;
    for (;;) {
      const rounds = this.#rounds.filter((round) => round.head === head);
      if (rounds.length === 0) return;
      const start = performance.now();
      const [rowsBefore, sequences] = [this.#rows, rounds.map(({ sequence }) => sequence)];
      const inputs = rounds.map(({ sequence, previous }) => this.#takeUnread(sequence, head, { previous }));
      const features = passes.features(head, inputs).map((rows) => rows.at(-1) as TensorRow);
      for (const [at, candidates] of candidatesOf(passes, head, sequences, features).entries()) {
        const round = rounds[at] as Round;
        round.previous = features[at];
        if (this.#draft(round, head, candidates)) continue;
        round.head = undefined;
        this.#addAlternatives(round);
      }
      const drafted = performance.now();
      passes.advance(sequences, 0, head.depth);
      const end = performance.now();
      this.policy.costs.observeDrafting?.(head, "head", rounds.length, drafted - start);
      if (this.#rows > rowsBefore)
        this.policy.costs.observeDrafting?.(head, "layers", this.#rows - rowsBefore, end - drafted);
      if (this.#timedFrom !== undefined) this.#timedFrom += end - start;
    }
  }

  /** Learns from the step's outcome. `verified` are the rows of each sequence that turned out to be its tokens. */
  finish(verified: ReadonlyMap<Sequence, readonly Row[]>): void {
    if (this.#timedFrom !== undefined)
      this.policy.costs.pass.observe?.(this.#rows, performance.now() - this.#timedFrom);
    if (this.#search) this.policy.costs.observeSearch?.(this.#rows > this.#search.rows, this.#search.ms);
    if (!this.#speculates) return;
    for (const { sequence, position, fromLookup, fromHead } of this.#rounds.splice(0)) {
      for (const chain of [fromLookup.map((guess) => [guess]), fromHead]) {
        for (const [at, guesses] of chain.entries()) {
          const actual = sequence.tokens[position + at];
          if (actual !== undefined) for (const { id, record, grade } of guesses) record.observe(grade, id === actual);
          if (guesses[0]?.id !== actual) break;
        }
      }
    }
    const behind: Map<Head, HeadRows[]> = new Map();
    for (const [sequence, rows] of verified) {
      const head = sequence.mode.kind === "speculative" && sequence.mode.heads[0];
      if (!head || sequence.done || !(sequence instanceof WritingSequence)) continue;
      const history = this.#historyOf(sequence);
      for (const { states, depth } of rows) {
        if (head.mixers.length > 0)
          history.unread.push({ state: states[head.depth] as TensorRow, previous: history.lastState });
        history.lastState = states[depth];
        history.end++;
      }
      if (history.unread.length >= MOST_UNREAD)
        behind.set(head, [...(behind.get(head) ?? []), this.#takeUnread(sequence, head)]);
    }
    for (const [head, inputs] of behind) this.passes.features(head, inputs);
  }

  /** A new one if the sequence has skipped a cached prefix or lost its blocks, which only makes drafts worse. */
  #historyOf(sequence: WritingSequence): History {
    const known = sequence.history;
    if (known?.end === sequence.filled) return known;
    sequence.history = { end: sequence.filled, lastState: undefined, unread: [] };
    return sequence.history;
  }

  /** The verified tokens that the head has not read and then, given its `previous`, the newest row. */
  #takeUnread(sequence: WritingSequence, head: Head, newest?: { previous: TensorRow | undefined }): HeadRows {
    const history = sequence.history as History;
    const inputs = history.unread.splice(0);
    const row = sequence.rows.at(-1) as Row;
    if (newest) inputs.push({ state: row.states[head.depth] as TensorRow, ...newest });
    const start = (newest ? row.position + 1 : history.end) - inputs.length;
    return {
      sequence,
      start,
      states: inputs.map(({ state }) => state),
      previous: inputs.map(({ previous }) => previous),
    };
  }

  #lookUp(tokens: readonly number[], limit: number): { guesses: Guess[]; worthChecking: number; gain: number } {
    const { policy } = this;
    const found = findContinuation(tokens);
    const guesses: Guess[] = [];
    let [chain, gain, worthChecking] = [1, 0, 0];
    while (found && guesses.length === worthChecking && guesses.length < limit) {
      // A match near the end runs on into its own guesses, as a loop does.
      const from = found.next + guesses.length;
      const id = tokens[from] ?? (guesses[from - tokens.length] as Guess).id;
      const grade = gradeOfMatch(found.matched + guesses.length);
      guesses.push({ id, record: policy.lookup, grade });
      chain *= policy.lookup.rate(grade);
      const own = policy.gainOfChecking(chain, this.#rows + worthChecking);
      if (own > 0) [gain, worthChecking] = [gain + own, worthChecking + 1];
    }
    return { guesses, worthChecking, gain };
  }

  /** Lengthens the chain by the head's first choice, and notes its others. False if it is not to be asked again. */
  #draft(round: Round, head: Head, candidates: readonly Candidate[]): boolean {
    const { sequence, fromHead } = round;
    const { policy } = this;
    const records = policy.recordsOf(head, fromHead.length === 0, sequence.isGreedy);
    const guesses = candidates.map(({ id, probability }, rank) => ({
      id,
      record: records[rank] as Acceptance,
      grade: gradeOfConfidence(probability),
    }));
    const [first, ...others] = guesses;
    if (!first) return false;
    fromHead.push(guesses);
    const draft = draftAfterLast(sequence, head.layer);
    for (const { id, record, grade } of others)
      round.alternatives.push({ ...draft, id, chance: round.chain * record.rate(grade) });
    round.chain *= first.record.rate(first.grade);
    if (policy.gainOfChecking(round.chain, this.#rows, head) <= 0 || !this.#add(sequence, first.id, draft))
      return false;
    const next = policy.recordsOf(head, false, sequence.isGreedy);
    return (
      fromHead.length < round.limit &&
      (policy.gainOfAsking(head, next, round.chain, this.#rows) > 0 || policy.probes(head))
    );
  }

  #addAlternatives({ sequence, alternatives }: Round): void {
    const { rows, settings } = sequence;
    for (const { id, chance, ...draft } of alternatives.sort((one, other) => other.chance - one.chance)) {
      if (rows.length > settings.draftLength || this.policy.gainOfChecking(chance, this.#rows) <= 0) return;
      if (!rows.some((row) => row.id === id && row.draft?.parent === draft.parent)) this.#add(sequence, id, draft);
    }
  }

  /** False if nothing can follow the draft, or the cache has no room for it. */
  #add(sequence: WritingSequence, id: number, draft: Draft): boolean {
    if (
      !sequence.canDraft(id, draft.parent) ||
      !this.scheduler.reserve(sequence, sequence.filled + sequence.rows.length + 1)
    )
      return false;
    this.passes.feed(sequence, id, draft);
    sequence.drafted++;
    this.#rows++;
    return true;
  }
}
