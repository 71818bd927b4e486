import type { Head } from "@offramp/early-exit";
import type { LogitRequest, Logits, Tensor, TensorRow } from "@offramp/kernels";
import type { Chosen } from "../choice-settings.js";
import type { Row } from "../row.js";
import { type Request, Sequence, type SequenceContext } from "../sequence.js";
import type { Branch, ChoiceTree, TreeNode } from "./tree.js";

export interface ChoiceListener {
  finish(chosen: Chosen): void;
  fail(error: Error): void;
}

/**
 * A prompt whose choices are to be scored. Its heads take turns: the trunk and then every branch go as deep as one,
 * and go on to the next only if that one is unsure. In `full` there is only the last head.
 */
export class ChoosingSequence extends Sequence {
  readonly firstNeeded: number;
  readonly openRows: readonly Row[] = [];
  /** So many tokens of the trunk take the engine's usual passes, through every layer and into the prefix cache. */
  cachedLength: number;
  /** The branches that the present head has yet to score. */
  unread: Branch[];
  /** What the present head makes of the trunk's last token, until that has been scored. */
  opening: TensorRow | undefined;
  /** How many of its rows have reached the present head. */
  arrived: number = 0;
  readonly #heads: readonly Head[];
  #turn: number = 0;

  constructor(
    context: SequenceContext,
    request: Pick<Request, "settings" | "mode">,
    readonly tree: ChoiceTree,
    lastHead: Head,
    private readonly answers: ChoiceListener,
  ) {
    // The padding is never read. It has the scheduler leave room for the longest choice.
    const promptIds = [...tree.trunk, ...new Array<number>(tree.slots).fill(-1)];
    super(context, { ...request, promptIds, listener: { tokens() {}, finish() {}, fail: answers.fail } }, 0);
    this.firstNeeded = tree.trunk.length - 1;
    this.cachedLength = request.mode.kind === "full" ? tree.trunk.length : 0;
    this.unread = [...tree.branches];
    this.#heads = [...request.mode.heads, lastHead];
  }

  get readable(): number {
    return this.filled < this.cachedLength ? this.cachedLength : this.tree.trunk.length;
  }

  override get takesOwnPasses(): boolean {
    return this.filled >= this.cachedLength;
  }

  get hasReadTrunk(): boolean {
    return this.filled + this.rows.length === this.tree.trunk.length;
  }

  get onlyFills(): boolean {
    return !this.hasReadTrunk;
  }

  get head(): Head {
    return this.#heads[this.#turn] as Head;
  }

  get isAtLastHead(): boolean {
    return this.#turn === this.#heads.length - 1;
  }

  /** The depth from which rows set out for the present head. */
  get from(): number {
    return this.#heads[this.#turn - 1]?.depth ?? 0;
  }

  positionsAt(index: number): readonly [first: number, second: number] {
    return [index, 0];
  }

  /** None: the last row's state is kept, so that one read of the output matrix serves it and the branches. */
  wantedRows(): readonly Row[] {
    if (this.hasReadTrunk) this.opening = this.rows.at(-1)?.states[this.head.depth];
    return [];
  }

  requestFor(): LogitRequest {
    return {};
  }

  accept(): void {}

  mayWait(): boolean {
    return false;
  }

  override restart(): void {
    super.restart();
    this.#startTurn(0);
    for (const node of this.#nodes()) node.row = undefined;
  }

  override addHeldTensors(held: Set<Tensor>): void {
    super.addHeldTensors(held);
    if (this.opening) held.add(this.opening.tensor);
    if (this.#heads.length === 1) return;
    for (const { row } of this.#nodes()) for (const state of row?.states ?? []) if (state) held.add(state.tensor);
  }

  /** Takes the logits that follow a node, whose targets are its children. */
  score({ children }: TreeNode, logits: Logits): void {
    const prediction = !this.done && this.predict(logits, this.context.textOf);
    if (!prediction) return;
    for (const [at, logit] of logits.targets().entries())
      (children[at] as TreeNode).logprob = logit - prediction.normaliser;
  }

  /** Once the present head has scored every node: answers, or passes the turn to the next head. */
  decide(): void {
    const { choices, promptIds } = this.tree.question;
    const probabilities = this.tree.probabilities();
    const best = Math.max(...probabilities);
    if (!this.isAtLastHead && !(best >= (this.mode.threshold as number))) {
      this.#startTurn(this.#turn + 1);
      return;
    }
    this.done = true;
    this.answers.finish({
      choice: choices[probabilities.indexOf(best)] as string,
      probabilities: Object.fromEntries(choices.map((choice, at) => [choice, probabilities[at] as number])),
      exit: this.isAtLastHead ? null : this.head.layer,
      seconds: (performance.now() - (this.startedAt as number)) / 1000,
      promptTokens: promptIds.length,
      reusedTokens: Math.min(this.reusedTokens, promptIds.length),
    });
  }

  #nodes(): TreeNode[] {
    return this.tree.branches.flatMap(({ runs }) => runs.flat());
  }

  #startTurn(turn: number): void {
    this.#turn = turn;
    this.unread = [...this.tree.branches];
    this.opening = undefined;
    this.arrived = 0;
  }
}
