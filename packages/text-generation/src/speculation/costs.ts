import type { KvCache } from "@offramp/transformer/internal";
import type { DecodingHead, DecodingModel } from "../model.js";

export interface ExitCosts {
  /** Making a draft. */
  head: number;
  /** Taking it through the layers below the exit. */
  layers: number;
}

const TRIALS = 3;
const MANY_ROWS = 6;
/** Below this, a timing is more likely noise than the truth. */
const LEAST_ROW_COST = 0.02;
/** The weight of each new timing. */
const PACE = 0.05;
/** The machine's speed drifts, so a pass is compared only with a one-row pass that is at most this many steps old. */
const FRESH_STEPS = 16;

/** The share of the time that may go on looking for drafts and finding none worth a row. */
const FRUITLESS_SHARE = 0.005;

/** A pause of the collector or the system can make one timing any size, so each counts as at most double. */
const blend = (estimate: number, timing: number): number =>
  estimate + PACE * (Math.min(timing, 2 * estimate) - estimate);

/** What drafting costs here and now, in units of a pass over one row. It follows the timings of real steps. */
export class Costs {
  /** Each further row of a pass. */
  row: number;
  readonly #exits: Map<DecodingHead, ExitCosts>;
  #unitMs: number;
  #stepsSinceOneRow: number = FRESH_STEPS;
  /** Of a fruitless search, in units. */
  #search: number = 0;
  #stepsSinceSearch: number = 0;

  /** Starts from a few timed passes, which overwrite the cache's first block, and from the sizes of the exits. */
  constructor({ backbone, exits, head, config }: DecodingModel, cache: KvCache) {
    const time = (rows: number): number => {
      const start = performance.now();
      const pass = backbone.passOver(cache, [{ rows, start: 0, blocks: [0] }]);
      const state = backbone.embed(pass, new Int32Array(rows));
      backbone.run(pass, state, 0, head.depth);
      head.forLogits(state, () => {});
      return performance.now() - start;
    };
    const rows = Math.min(MANY_ROWS, config.maxPositions);
    let [one, many] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
    for (let trial = 0; trial < TRIALS; trial++) [one, many] = [Math.min(one, time(1)), Math.min(many, time(rows))];
    this.#unitMs = one;
    this.row = Math.max(2 * LEAST_ROW_COST, (many / one - 1) / Math.max(1, rows - 1));
    const bytesBelow = (depth: number): number =>
      backbone.sublayers.slice(0, depth).reduce((sum, { bytes }) => sum + bytes, 0);
    const shareOf = (bytes: number): number => 0.01 + bytes / (bytesBelow(head.depth) + head.bytes);
    this.#exits = new Map(
      exits.map((exit) => [exit, { head: shareOf(exit.bytes), layers: shareOf(bytesBelow(exit.depth)) }]),
    );
  }

  ofExit(head: DecodingHead): Readonly<ExitCosts> {
    return this.#exits.get(head) as ExitCosts;
  }

  /** Whether this step is to look for drafts. Only in a model so small that weighing them is a cost of its own is it ever not. */
  searches(): boolean {
    return ++this.#stepsSinceSearch * FRUITLESS_SHARE >= this.#search;
  }

  /** A step's search, apart from the time of its heads and layers. */
  observeSearch(foundDrafts: boolean, ms: number): void {
    this.#stepsSinceSearch = foundDrafts ? Number.POSITIVE_INFINITY : 0;
    if (!foundDrafts) this.#search = blend(Math.max(this.#search, FRUITLESS_SHARE), ms / this.#unitMs);
  }

  /** A step that read no prompt and took every row to the last layer, without the time of its drafting. */
  observeStep(rows: number, ms: number): void {
    this.#stepsSinceOneRow = rows === 1 ? 0 : this.#stepsSinceOneRow + 1;
    if (rows === 1 || this.#stepsSinceOneRow > FRESH_STEPS) {
      this.#unitMs = blend(this.#unitMs, ms / (1 + this.row * (rows - 1)));
    } else {
      this.row = Math.max(
        LEAST_ROW_COST,
        this.row + (PACE / 4) * ((Math.min(ms / this.#unitMs, rows) - 1) / (rows - 1) - this.row),
      );
    }
  }

  observeDrafting(head: DecodingHead, part: keyof ExitCosts, rows: number, ms: number): void {
    const costs = this.#exits.get(head) as ExitCosts;
    costs[part] = blend(costs[part], ms / this.#unitMs / (1 + this.row * (rows - 1)));
  }
}
