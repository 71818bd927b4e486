import { InputError } from "@offramp/base";
import { isAllowed } from "@offramp/kernels";
import type { Grammar, Step } from "./grammar.js";
import type { Term } from "./terms.js";

/** The work that a reply's masks may take at once, and for each token. It is taken from every request in the pass. */
const FUEL = { most: 1_000_000, forEachToken: 20_000 } as const;
const MOST_GRAMMAR_BYTES = 300e6;

const STUCK: Step = { allowed: new Int32Array(0), draft: undefined };

const OVERRUN: unique symbol = Symbol("overrun");

class Budget {
  #fuel: number = FUEL.most;

  /** A grammar that holds more than `mostBytes` gets no fuel. */
  constructor(private readonly mostBytes: number) {}

  spend<Result>({ terms, bytes }: Grammar, work: () => Result): Result | typeof OVERRUN {
    terms.fuel = bytes > this.mostBytes ? 0 : this.#fuel;
    try {
      return work();
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      return OVERRUN;
    } finally {
      this.#fuel = terms.fuel;
    }
  }

  /** For each token. */
  refill(): void {
    this.#fuel = Math.min(FUEL.most, this.#fuel + FUEL.forEachToken);
  }
}

/** Where one reply is in its grammar. `drafts` are tokens that are taken to follow the recorded ones. */
export class Constraint {
  /** Whether nothing can follow. */
  isComplete: boolean = false;
  /** Whether it is in free text with which it may end. */
  isFree: boolean = false;
  #state: Term;
  readonly #budget: Budget = new Budget(MOST_GRAMMAR_BYTES);
  /** Most drafts are wrong, so their work is kept apart, and running out only stops them. */
  readonly #draftBudget: Budget = new Budget(MOST_GRAMMAR_BYTES / 4);
  #hasOverrun: boolean = false;

  constructor(private readonly grammar: Grammar) {
    this.#state = grammar.start;
    this.#enter(grammar.start);
  }

  endsAt(id: number): boolean {
    return this.#state.mayEnd && this.grammar.endTokens.includes(id);
  }

  /** For a reply that has no token to write. */
  get failure(): InputError {
    const problem = this.#hasOverrun
      ? "It is too complex to follow. Simplify its patterns, and its choices that start alike."
      : "No token that the model may write can come next. Check that its vocabulary can spell the schema's text.";
    return new InputError(problem, { key: "schema", fault: "schema-too-complex" });
  }

  /** Gives nothing, and fails the reply, once the work has passed its bounds. */
  #withinBounds<Result>(work: () => Result): Result | undefined {
    if (this.#hasOverrun) return undefined;
    const result = this.#budget.spend(this.grammar, work);
    this.#hasOverrun = result === OVERRUN;
    return result === OVERRUN ? undefined : result;
  }

  /** Whether `holds` of the state after the drafts, as far as their own budget can tell. */
  #afterDrafts(drafts: readonly number[], holds: (state: Term) => boolean): boolean {
    const work = (): boolean => {
      const state = this.#after(drafts);
      return state !== undefined && holds(state);
    };
    return this.#draftBudget.spend(this.grammar, work) === true;
  }

  #after(drafts: readonly number[]): Term | undefined {
    return drafts.reduce<Term | undefined>((state, id) => state && this.grammar.after(state, id), this.#state);
  }

  #enter(state: Term): void {
    this.#state = state;
    this.isComplete = this.#withinBounds(() => this.grammar.isComplete(state)) === true;
    this.isFree = this.#withinBounds(() => this.grammar.isFree(state)) === true;
  }

  stepAfter(drafts: readonly number[]): Step {
    const step = this.#withinBounds(() => {
      const state = this.#after(drafts);
      return state && this.grammar.stepAt(state);
    });
    return step ?? STUCK;
  }

  allows(id: number, drafts: readonly number[] = []): boolean {
    return isAllowed(this.stepAfter(drafts).allowed, id);
  }

  /** Whether the token is allowed, and leaves more to write. */
  goesOn(id: number, drafts: readonly number[]): boolean {
    if (this.grammar.endTokens.includes(id) || !this.allows(id, drafts)) return false;
    return this.#afterDrafts([...drafts, id], (state) => !this.grammar.isComplete(state));
  }

  /** Makes the mask that follows these drafts, after which `stepAfter` takes no work for them. False if that is too much. */
  prepare(drafts: readonly number[]): boolean {
    return this.#afterDrafts(drafts, (state) => this.grammar.stepAt(state) !== undefined);
  }

  /** The token must be allowed, and not end the reply. */
  record(id: number): void {
    this.#budget.refill();
    this.#draftBudget.refill();
    const state = this.#withinBounds(() => this.#after([id]));
    if (state) this.#enter(state);
  }
}
