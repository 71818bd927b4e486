import { type Decoder, forEachLogits, type Head, type HeadOutput, rowsOf } from "@offramp/early-exit";
import type { Backend, Logits, Tensor, TensorRow } from "@offramp/kernels";
import { type CachedRows, consume } from "@offramp/transformer";
import type { Draft, Row } from "./row.js";
import type { Sequence } from "./sequence.js";

/** Consecutive positions of one sequence, for a head to read. */
export interface HeadRows {
  readonly sequence: Sequence;
  readonly start: number;
  readonly states: readonly TensorRow[];
  /** For a drafter: each position's predecessor's last state. */
  readonly previous?: readonly (TensorRow | undefined)[];
}

/** A row sees as far as its own position or, in a prompt that is read both ways, to the end of that. */
function segmentOf(sequence: Sequence, start: number, positions: readonly number[]): CachedRows {
  const { tables, sequenceLength, prefix } = sequence;
  const reaches = positions.map((position) => Math.max(position, prefix - 1));
  return { rows: positions.length, start, positions: reaches, tables, sequenceLength };
}

/** Gathers rows from many sequences, so that each read of the weights serves them all. */
export class Passes {
  /** Every tensor that it has handed out rows of, until `keepOnly` frees it. */
  readonly #tensors: Set<Tensor> = new Set();

  constructor(
    private readonly ops: Backend,
    private readonly decoder: Decoder,
    private readonly hidden: number,
  ) {}

  #rowsOf(tensor: Tensor): TensorRow[] {
    this.#tensors.add(tensor);
    return rowsOf(tensor);
  }

  /** Frees all the tensors that none of these rows is in. */
  keepOnly(rows: readonly (TensorRow | undefined)[]): void {
    const live = new Set(rows.map((row) => row?.tensor));
    for (const tensor of this.#tensors) if (!live.has(tensor) && this.#tensors.delete(tensor)) tensor.dispose();
  }

  #embed(sequence: Sequence, ids: readonly number[], start: number): TensorRow[] {
    const places = ids.map((_, at) => sequence.positionsAt(start + at));
    const positions = Int32Array.from(places, ([first]) => first);
    const secondPositions = Int32Array.from(places, ([, second]) => second);
    return this.#rowsOf(this.decoder.embed({ ids: Int32Array.from(ids), positions, secondPositions }));
  }

  /** Adds tokens to the sequence, at depth 0. Its tables must have room for them. */
  feed(sequence: Sequence, ids: readonly number[]): void {
    const { rows, filled } = sequence;
    const start = filled + rows.length;
    for (const [at, state] of this.#embed(sequence, ids, start).entries())
      rows.push({ id: ids[at] as number, position: start + at, slot: start + at, depth: 0, states: [state] });
  }

  /** The same for a draft. Its parent's slot must be its position. */
  feedDraft(sequence: Sequence, id: number, draft: Draft): void {
    const { rows, filled } = sequence;
    const position = draft.parent.position + 1;
    const states = this.#embed(sequence, [id], position);
    rows.push({ id, position, slot: filled + rows.length, draft, depth: 0, states });
  }

  /** Puts the keys and values of a row that has turned out to be the sequence's token where later tokens will look. */
  keep({ tables }: Sequence, { slot, position }: Row): void {
    if (slot !== position) this.decoder.copyCached(tables, slot, position);
  }

  /** The rows that are at `depth`, as one pass. */
  #gather(
    sequences: Iterable<Sequence>,
    depth: number,
  ): { moving: Row[]; segments: CachedRows[]; state: Tensor } | undefined {
    const moving: Row[] = [];
    const segments: CachedRows[] = [];
    for (const sequence of sequences) {
      const ready = sequence.rows.filter((row) => row.depth === depth);
      const positions = ready.map(({ position }) => position);
      if (ready[0]) segments.push(segmentOf(sequence, ready[0].slot, positions));
      moving.push(...ready);
    }
    if (moving.length === 0) return undefined;
    const states = moving.map((row) => row.states[depth]);
    return { moving, segments, state: this.ops.stackRows(states, this.hidden) };
  }

  /** As `Decoder.sendOn`, for the rows at depth `from`. */
  sendOn(sequences: Iterable<Sequence>, from: number, heads: readonly Head[], mostPending: number): void {
    const gathered = this.#gather(sequences, from);
    if (gathered) this.decoder.sendOn?.(gathered.segments, gathered.state, from, heads, mostPending);
  }

  /** Takes every row that is at depth `from` to depth `to`. */
  advance(sequences: Iterable<Sequence>, from: number, to: number): void {
    const gathered = from < to && this.#gather(sequences, from);
    if (!gathered) return;
    const { moving, segments, state } = gathered;
    for (const [at, moved] of this.#rowsOf(this.decoder.advance(segments, state, from, to)).entries()) {
      const row = moving[at] as Row;
      row.states[to] = moved;
      row.depth = to;
    }
  }

  /** Runs all of a head up to its norm, and gives each input's rows. */
  features(head: Head, inputs: readonly HeadRows[]): TensorRow[][] {
    if (inputs.length === 0) return [];
    const segments = inputs.map(({ sequence, start, states }) => {
      const positions = states.map((_, at) => start + at);
      return segmentOf(sequence, start, positions);
    });
    const stack = (of: "states" | "previous"): Tensor => {
      const rows = inputs.flatMap((input) => input[of] ?? []);
      return this.ops.stackRows(rows, this.hidden);
    };
    const [state, previous] = [stack("states"), head.isDrafter ? stack("previous") : undefined];
    const all = this.#rowsOf(consume(state, () => this.decoder.features(head, segments, { state, previous })));
    previous?.dispose();
    return segments.map(({ rows }) => all.splice(0, rows));
  }

  /** Lends `use` the logits of each row of a head's features in turn. */
  logits(of: HeadOutput, features: readonly TensorRow[], use: (logits: Logits, at: number) => void): void {
    forEachLogits(this.ops, this.decoder, of, features, use);
  }

  /** Copies states to the host, end to end. */
  read(states: readonly TensorRow[]): Float32Array {
    return consume(this.ops.stackRows(states, this.hidden), (stacked) => this.ops.read(stacked));
  }
}
