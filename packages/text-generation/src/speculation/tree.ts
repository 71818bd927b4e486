import type { Head } from "@offramp/early-exit";
import type { TensorRow } from "@offramp/kernels";
import type { Draft, Origin, Row } from "../row.js";
import type { WritingSequence } from "../writing.js";
import type { Candidate } from "./candidates.js";
import type { Drafting } from "./drafting.js";
import type { Guess, Guesses } from "./guesses.js";
import type { HeadRecord } from "./head-record.js";
import type { DraftPolicy } from "./policy.js";

/** Of one sequence in a pass. They are sure, so `draftLength` does not limit them. */
const MOST_FORCED = 32;

const FORCED: Origin = { source: "forced", exit: null };
const LOOKED_UP: Origin = { source: "lookup", exit: null };
const UNMARKED: Origin = { source: "full", exit: null };

/** The pass that trees grow in. */
export interface Planter {
  readonly policy: DraftPolicy;
  /** Of all its sequences. */
  readonly rows: number;
  /** Gives a draft its row. False if the cache has no room, or its mask is too much work. */
  plant(sequence: WritingSequence, id: number, draft: Draft): boolean;
}

/** A draft beside the chain, for a position where the chain may be wrong. */
interface Alternative extends Draft {
  readonly id: number;
  /** That it and all the drafts before it are right. */
  readonly chance: number;
}

/**
 * One sequence's drafts in one pass, chosen best first. The likeliest guess for each position lengthens a chain, and the others
 * are leaves beside it. No draft can follow a leaf, because a row sees only the cache's slots below its position.
 */
export class DraftTree {
  /** The head that has to be asked before it can grow further, if any. */
  awaited: Head | undefined;
  /** For a drafter: the last state of the position before `unread`, or its own stand-in for that. */
  previous: TensorRow | undefined;
  /** The sequence's newest token, and then the chain. */
  readonly #chain: Row[];
  readonly #drafts: number[] = [];
  /** They get their rows once the chain has ended. */
  readonly #alternatives: Alternative[] = [];
  /** Each position's, with the row that they would follow. They are scored even if none was worth a row. */
  readonly #guessed: { readonly parent: Row; readonly guesses: Guesses }[] = [];
  readonly #mayGuess: boolean;
  /** Whether its guesses draw on the sources that need no head. */
  readonly #looksUp: boolean;
  /** Of a guess that no head made. */
  readonly #lookedUp: Origin;
  /** That the whole chain is right. */
  #chance: number = 1;
  /** How many of the chain's rows the head has read. */
  #read: number = 0;
  /** What its looked-up drafts are expected to save, in passes. */
  #gain: number = 0;

  constructor(
    private readonly planter: Planter,
    readonly sequence: WritingSequence,
    readonly drafting: Drafting,
  ) {
    this.#chain = [sequence.rows.at(-1) as Row];
    // Which tokens are drafted depends on timings, so a plain model's default tokens do not say, and equal `full`'s in every field.
    const isMarked = sequence.settings.mode ?? sequence.mode.heads[0] ?? sequence.constraint;
    this.#lookedUp = isMarked ? LOOKED_UP : UNMARKED;
    // Only forced text follows a prompt in its own pass.
    const isWriting = sequence.rows.length === 1;
    const { policy, rows } = planter;
    drafting.memory.startStep(policy.tokenTime);
    this.#looksUp =
      isWriting && sequence.settings.promptLookup && drafting.memory.mayLookUp(policy.gainOfChecking(1, rows));
    this.#mayGuess = this.#looksUp || (isWriting && sequence.mode.heads.length > 0);
  }

  /** How many positions it has looked up. */
  get lookups(): number {
    return this.#looksUp ? this.#guessed.length : 0;
  }

  get unread(): Row {
    return this.#chain[this.#read] as Row;
  }

  get behind(): number {
    return this.#chain.length - this.#read;
  }

  /** Takes the head's features of `unread`. */
  noteRead(features: TensorRow): void {
    this.previous = features;
    this.#read++;
  }

  /** Until it is whole, or awaits a head. */
  grow(): void {
    const { sequence, drafting } = this;
    const drafts = this.#drafts;
    while (drafts.length < sequence.remaining - 1) {
      const step = sequence.constraint?.stepAfter(drafts);
      if (step?.draft !== undefined) {
        // Text that the grammar forces is worth its rows however busy the pass is, unless it follows a guess.
        const isWanted = this.#guessed.length > 0 ? this.#hasRoomFor(this.#chance) : drafts.length < MOST_FORCED;
        if (isWanted && sequence.canDraft(step.draft, this.#tip) && this.#lengthen(step.draft, FORCED)) continue;
        break;
      }
      if (!this.#mayGuess || !this.#hasRoomFor(this.#chance)) break;
      const guesses = drafting.guess(drafts, step?.allowed, this.#looksUp);
      this.#guessed.push({ parent: this.#tip, guesses });
      if (this.#awaitsHead(guesses)) return;
      if (!this.#take(guesses)) break;
    }
    this.#addAlternatives();
  }

  /** Goes on with the awaited head's candidates for the token after the chain. */
  resume(candidates: readonly Candidate[]): void {
    const [head, { guesses }] = [this.awaited as Head, this.#guessed.at(-1) as { guesses: Guesses }];
    this.awaited = undefined;
    this.#recordOf(head).weigh(guesses, candidates);
    if (this.#take(guesses, head)) this.grow();
    else this.#addAlternatives();
  }

  /** Learns from the tokens that the pass gave. */
  finish(): void {
    const { sequence } = this;
    for (const { parent, guesses } of this.#guessed) {
      const actual = sequence.tokens[parent.position + 1];
      if (actual === undefined || !sequence.isOwn(parent)) break;
      guesses.learn(actual);
    }
    this.drafting.memory.earn(this.#gain - this.lookups * this.planter.policy.costs.lookup);
  }

  get #tip(): Row {
    return this.#chain.at(-1) as Row;
  }

  #recordOf(head: Head): HeadRecord {
    return this.drafting.memory.recordOf(head, this.#drafts.length === 0, this.sequence.isGreedy);
  }

  /** The likelier alternatives come before a draft with this chance, though they have no rows yet. */
  #aheadOf(chance: number): number {
    let ahead = 0;
    for (const alternative of this.#alternatives) if (alternative.chance > chance) ahead++;
    return ahead;
  }

  #hasRoomFor(chance: number, head?: Head): boolean {
    const { policy, rows } = this.planter;
    const ahead = this.#aheadOf(chance);
    return (
      this.#drafts.length + ahead < this.sequence.settings.draftLength &&
      policy.gainOfChecking(chance, rows + ahead, head) > 0
    );
  }

  #awaitsHead(guesses: Guesses): boolean {
    const [head] = this.sequence.mode.heads;
    if (!head) return false;
    const { policy, rows } = this.planter;
    // A drafter reads each row in turn, and so does a head with a cache.
    if (!head.isDrafter && head.mixers.length === 0) this.#read = this.#chain.length - 1;
    const record = this.#recordOf(head);
    const asking = { chance: this.#chance, known: guesses.best[0]?.chance ?? 0, behind: this.behind };
    const gain = policy.gainOfAsking(head, record, asking, rows + this.#aheadOf(this.#chance / 2));
    if (gain > 0 || this.drafting.memory.probes(policy.costOfAsking(head, this.behind))) this.awaited = head;
    return this.awaited !== undefined;
  }

  /** Lengthens the chain by the likeliest guess, and notes the others. False if the chain ends here. */
  #take({ best }: Guesses, head?: Head): boolean {
    const [parent, chance] = [this.#tip, this.#chance];
    const { policy, rows } = this.planter;
    const originOf = ({ isHeads }: Guess): Origin =>
      head && isHeads ? { source: "draft", exit: head.layer } : this.#lookedUp;
    let first: Guess | undefined;
    for (const guess of best) {
      if (policy.gainOfChecking(chance * guess.chance, rows) <= 0) break;
      if (!this.sequence.canDraft(guess.id, parent)) continue;
      if (first)
        this.#alternatives.push({ id: guess.id, chance: chance * guess.chance, origin: originOf(guess), parent });
      else if (this.#hasRoomFor(chance * guess.chance, head)) first = guess;
      else break;
    }
    if (!first) return false;
    this.#chance *= first.chance;
    if (!first.isHeads) this.#gain += policy.gainOfChecking(this.#chance, rows, head);
    return this.#lengthen(first.id, originOf(first));
  }

  #lengthen(id: number, origin: Origin): boolean {
    const { sequence } = this;
    if (!this.planter.plant(sequence, id, { origin, parent: this.#tip })) return false;
    this.#chain.push(sequence.rows.at(-1) as Row);
    this.#drafts.push(id);
    return true;
  }

  #addAlternatives(): void {
    const { sequence, planter } = this;
    let room = sequence.settings.draftLength - this.#drafts.length;
    for (const alternative of this.#alternatives.sort((one, other) => other.chance - one.chance)) {
      const gain = planter.policy.gainOfChecking(alternative.chance, planter.rows);
      if (room-- <= 0 || gain <= 0 || !planter.plant(sequence, alternative.id, alternative)) return;
      if (alternative.origin === this.#lookedUp) this.#gain += gain;
    }
  }
}
