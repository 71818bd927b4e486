import { type Decoder, forEachLogits, type Head, rowsOf } from "@offramp/early-exit";
import type { Backend, Logits, Tensor, TensorRow } from "@offramp/kernels";
import { type CachedRows, consume } from "@offramp/transformer";
import type { GeneratedToken } from "./results.js";

export type Origin = Pick<GeneratedToken, "source" | "exit" | "confidence">;

export interface Draft {
  readonly origin: Origin;
  /** The row that it is meant to follow. */
  readonly parent: Row;
}

/** A token on its way through the layers. */
export interface Row {
  readonly id: number;
  readonly position: number;
  /** Where its keys and values are. That is its position, unless another draft took that first. */
  readonly slot: number;
  /** Of a draft, which is not yet one of the sequence's tokens. */
  readonly draft?: Draft;
  /** In sublayers passed. */
  depth: number;
  /** Its state at each depth where it has stopped, on the device. */
  readonly states: TensorRow[];
}

/** A sequence, as a pass sees it. */
export interface Track extends Pick<CachedRows, "tables" | "sequenceLength"> {
  /** How many tokens have passed every layer. */
  readonly filled: number;
  /** Those that follow, each no deeper than the one before. So every layer has a filled length of its own. */
  readonly rows: Row[];
  /** How many of its first tokens all see each other. */
  readonly prefix: number;
  /** The rows of the model's two tables of positions, for the token at `index`, which may be a draft. */
  positionsAt(index: number): readonly [first: number, second: number];
}

/** Consecutive positions of one sequence, for a head to read. */
export interface HeadRows {
  readonly track: Track;
  readonly start: number;
  readonly states: readonly TensorRow[];
  /** For a drafter: each position's predecessor's last state. */
  readonly previous?: readonly (TensorRow | undefined)[];
}

/** A row sees as far as its own position or, in a prompt that is read both ways, to the end of that. */
function segmentOf({ tables, sequenceLength, prefix }: Track, start: number, positions: readonly number[]): CachedRows {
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

  #embed(track: Track, ids: readonly number[], start: number): TensorRow[] {
    const places = ids.map((_, at) => track.positionsAt(start + at));
    const [positions, secondPositions] = [
      Int32Array.from(places, ([first]) => first),
      Int32Array.from(places, ([, second]) => second),
    ];
    return this.#rowsOf(this.decoder.embed({ ids: Int32Array.from(ids), positions, secondPositions }));
  }

  /** Adds tokens to the track, at depth 0. Its tables must have room for them. */
  feed(track: Track, ids: readonly number[]): void {
    const { rows, filled } = track;
    const start = filled + rows.length;
    for (const [at, state] of this.#embed(track, ids, start).entries())
      rows.push({ id: ids[at] as number, position: start + at, slot: start + at, depth: 0, states: [state] });
  }

  /** The same for a draft. Its parent's slot must be its position. */
  feedDraft(track: Track, id: number, draft: Draft): void {
    const { rows, filled } = track;
    const position = draft.parent.position + 1;
    rows.push({
      id,
      position,
      slot: filled + rows.length,
      draft,
      depth: 0,
      states: this.#embed(track, [id], position),
    });
  }

  /** Puts the keys and values of a row that has turned out to be the track's token where later tokens will look. */
  keep({ tables }: Track, { slot, position }: Row): void {
    if (slot !== position) this.decoder.copyCached(tables, slot, position);
  }

  /** The rows that are at `depth`, as one pass. */
  #gather(
    tracks: Iterable<Track>,
    depth: number,
  ): { moving: Row[]; segments: CachedRows[]; state: Tensor } | undefined {
    const moving: Row[] = [];
    const segments: CachedRows[] = [];
    for (const track of tracks) {
      const ready = track.rows.filter((row) => row.depth === depth);
      const positions = ready.map(({ position }) => position);
      if (ready[0]) segments.push(segmentOf(track, ready[0].slot, positions));
      moving.push(...ready);
    }
    if (moving.length === 0) return undefined;
    const states = moving.map((row) => row.states[depth]);
    return { moving, segments, state: this.ops.stackRows(states, this.hidden) };
  }

  /** As `Decoder.sendOn`, for the rows at depth `from`. */
  sendOn(tracks: Iterable<Track>, from: number, heads: readonly Head[], mostPending: number): void {
    const gathered = this.#gather(tracks, from);
    if (gathered) this.decoder.sendOn?.(gathered.segments, gathered.state, from, heads, mostPending);
  }

  /** Takes every row that is at depth `from` to depth `to`. */
  advance(tracks: Iterable<Track>, from: number, to: number): void {
    const gathered = from < to && this.#gather(tracks, from);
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
    const segments = inputs.map(({ track, start, states }) =>
      segmentOf(
        track,
        start,
        states.map((_, at) => start + at),
      ),
    );
    const stack = (of: "states" | "previous"): Tensor =>
      this.ops.stackRows(
        inputs.flatMap((input) => input[of] ?? []),
        this.hidden,
      );
    const [state, previous] = [stack("states"), head.isDrafter ? stack("previous") : undefined];
    const all = this.#rowsOf(consume(state, () => this.decoder.features(head, segments, { state, previous })));
    previous?.dispose();
    return segments.map(({ rows }) => all.splice(0, rows));
  }

  /** Lends `use` the logits of each row of a head's features in turn. */
  logits(
    head: Head,
    features: readonly TensorRow[],
    use: (logits: Logits, at: number) => void,
    reduced?: "reduced",
  ): void {
    forEachLogits(this.ops, this.decoder, { head, reduced: reduced !== undefined }, features, use);
  }

  /** Copies states to the host, end to end. */
  read(states: readonly TensorRow[]): Float32Array {
    return consume(this.ops.stackRows(states, this.hidden), (stacked) => this.ops.read(stacked));
  }
}
