import type { Segment } from "@offramp/kernels";
import { type DecodingPass, type KvCache, Scratch } from "@offramp/transformer";
import type { Blanks } from "./blanks.js";
import type { DecodingHead, DecodingModel } from "./model.js";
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
  /** Its state at each depth where it has stopped. */
  readonly states: Float32Array[];
}

/** A sequence, as a pass sees it. */
export interface Track {
  readonly table: readonly number[];
  /** How many tokens have passed every layer. */
  readonly filled: number;
  /** Those that follow, each no deeper than the one before. So every layer has a filled length of its own. */
  readonly rows: Row[];
  readonly blanks?: Blanks | undefined;
}

/** The last position that a row sees, which is its own unless it is in a prompt that is read both ways. */
const reachOf = ({ blanks }: Track, position: number): number => Math.max(position, (blanks?.prefix ?? 0) - 1);

/** Consecutive positions of one sequence, for a head to read. */
export interface HeadInput {
  readonly track: Track;
  readonly start: number;
  readonly states: readonly Float32Array[];
  /** For a drafter: each position's predecessor's last state. */
  readonly previous?: readonly (Float32Array | undefined)[];
}

/** Gathers rows from many sequences, so that each read of the weights serves them all. */
export class Passes {
  readonly #model: DecodingModel;
  readonly #cache: KvCache;
  readonly #hidden: number;
  readonly #states: Scratch;
  readonly #previous: Scratch;

  constructor(model: DecodingModel, cache: KvCache) {
    this.#model = model;
    this.#cache = cache;
    this.#hidden = model.config.hidden;
    this.#states = new Scratch(model.ops);
    this.#previous = new Scratch(model.ops);
  }

  /** The states end to end, with zeros for any that is missing. Good until the next pass. */
  stack(states: readonly (Float32Array | undefined)[], scratch: Scratch = this.#states): Float32Array {
    const stacked = scratch.take(states.length * this.#hidden);
    for (const [row, state] of states.entries()) {
      if (state) stacked.set(state, row * this.#hidden);
      else stacked.fill(0, row * this.#hidden, (row + 1) * this.#hidden);
    }
    return stacked;
  }

  /** Copies them, and gives a view of each row. */
  #unstack(stacked: Float32Array): Float32Array[] {
    const [copy, hidden] = [stacked.slice(), this.#hidden];
    return Array.from({ length: copy.length / hidden }, (_, row) => copy.subarray(row * hidden, (row + 1) * hidden));
  }

  #embed({ blanks }: Track, ids: readonly number[], start: number): Float32Array[] {
    const positions = Int32Array.from(ids, (_, at) => blanks?.positionsAt(start + at)[0] ?? start + at);
    const secondPositions = blanks && Int32Array.from(ids, (_, at) => blanks.positionsAt(start + at)[1]);
    return this.#unstack(this.#model.backbone.embed({ positions, secondPositions }, Int32Array.from(ids)));
  }

  /** Adds tokens to the track, at depth 0. Its table must have room for them. */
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
  keep({ table }: Track, { slot, position }: Row): void {
    if (slot !== position) this.#model.backbone.copyCached(this.#cache, table, slot, position);
  }

  /** The rows that are at `depth`, as one pass. */
  #gather(
    tracks: Iterable<Track>,
    depth: number,
  ): { moving: Row[]; pass: DecodingPass; state: Float32Array } | undefined {
    const moving: Row[] = [];
    const segments: Segment[] = [];
    for (const track of tracks) {
      const { rows, table } = track;
      const ready = rows.filter((row) => row.depth === depth);
      const positions = ready.map(({ position }) => reachOf(track, position));
      if (ready[0]) segments.push({ rows: ready.length, start: ready[0].slot, positions, blocks: table });
      moving.push(...ready);
    }
    if (moving.length === 0) return undefined;
    const state = this.stack(moving.map(({ states }) => states[depth]));
    return { moving, pass: this.#model.backbone.passOver(this.#cache, segments), state };
  }

  /** As `DecodingModel.sendOn`, for the rows at depth `from`. */
  sendOn(tracks: Iterable<Track>, from: number, heads: readonly DecodingHead[], mostPending: number): void {
    const gathered = this.#gather(tracks, from);
    if (gathered) this.#model.sendOn?.(gathered.pass, gathered.state, from, heads, mostPending);
  }

  /** Takes every row that is at depth `from` to depth `to`. */
  advance(tracks: Iterable<Track>, from: number, to: number): void {
    const gathered = from < to && this.#gather(tracks, from);
    if (!gathered) return;
    const { moving, pass, state } = gathered;
    this.#model.backbone.run(pass, state, from, to);
    for (const [at, moved] of this.#unstack(state).entries()) {
      const row = moving[at] as Row;
      row.states[to] = moved;
      row.depth = to;
    }
  }

  /** Runs all of a head but its norm and output matrix, and gives each input's last row. */
  features(head: DecodingHead, inputs: readonly HeadInput[]): Float32Array[] {
    if (inputs.length === 0) return [];
    const segments = inputs.map(({ track, start, states }) => ({
      rows: states.length,
      start,
      blocks: track.table,
      positions: track.blanks && states.map((_, at) => reachOf(track, start + at)),
    }));
    const stacked = head.features(
      this.#model.backbone.passOver(this.#cache, segments),
      this.stack(inputs.flatMap(({ states }) => states)),
      head.isDrafter
        ? this.stack(
            inputs.flatMap(({ previous }) => previous ?? []),
            this.#previous,
          )
        : undefined,
    );
    let end = 0;
    return segments.map(({ rows }) => {
      end += rows * this.#hidden;
      return stacked.slice(end - this.#hidden, end);
    });
  }
}
