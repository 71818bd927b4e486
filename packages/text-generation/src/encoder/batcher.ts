import { InputError } from "@offramp/base";
import type { PooledModel, PooledText } from "@offramp/early-exit";

/** A pass takes texts until it has this many rows. Our own kernels want theirs to stay in a core's cache. */
const PASS_ROWS = { own: 256, library: 4096 } as const;

interface Call {
  /** The indices of the texts that are still to be read, with the next one last. */
  readonly unread: number[];
  readonly texts: readonly PooledText[];
  /** [texts, width] */
  readonly vectors: Float32Array;
  finish(vectors: Float32Array): void;
  fail(error: unknown): void;
}

/** Reads the texts of every open call in short passes, so that a query waits for one pass, and not for a whole batch. */
export class Batcher {
  /** By id, with the one that has waited longest first. */
  readonly #calls: Map<number, Call> = new Map();
  #isStepping: boolean = false;

  constructor(private readonly model: Pick<PooledModel, "read" | "width"> & { ops: { exactRows: boolean } }) {}

  /** [texts, width] */
  read(id: number, texts: readonly PooledText[]): Promise<Float32Array> {
    const vectors = new Float32Array(texts.length * this.model.width);
    if (texts.length === 0) return Promise.resolve(vectors);
    // Some backends pad attention to the longest text of a pass.
    const lengthOf = (index: number): number => (texts[index] as PooledText).ids.length;
    const unread = [...texts.keys()].sort((one, other) => lengthOf(one) - lengthOf(other));
    return new Promise((finish, fail) => {
      this.#calls.set(id, { unread, texts, vectors, finish, fail });
      this.#wake();
    });
  }

  cancel(id: number): void {
    this.#calls.get(id)?.fail(new Error("The call was cancelled."));
    this.#calls.delete(id);
  }

  /** A turn of the event loop between passes lets calls join and leave. */
  #wake(): void {
    if (this.#isStepping || this.#calls.size === 0) return;
    this.#isStepping = true;
    setImmediate(() => {
      this.#isStepping = false;
      this.#step();
      this.#wake();
    });
  }

  #step(): void {
    const { model } = this;
    const { exactRows } = model.ops;
    const places: { call: Call; index: number }[] = [];
    const served: [number, Call][] = [];
    let room: number = exactRows ? PASS_ROWS.own : PASS_ROWS.library;
    for (const [id, call] of this.#calls) {
      served.push([id, call]);
      while (room > 0 && call.unread.length > 0) {
        const index = call.unread.pop() as number;
        places.push({ call, index });
        room -= (call.texts[index] as PooledText).ids.length;
      }
      // Where a pass's other rows change the rounding, no timing may decide what they are.
      if (room <= 0 || !exactRows) break;
    }
    if (places.length === 0) return;
    for (const [id] of served) this.#calls.delete(id);
    try {
      const vectors = model.read(places.map(({ call, index }) => call.texts[index] as PooledText));
      if (!vectors.every(Number.isFinite))
        throw new InputError("The model's output is not a number: its weights are damaged.", { fault: "not-a-number" });
      for (const [at, { call, index }] of places.entries())
        call.vectors.set(vectors.subarray(at * model.width, (at + 1) * model.width), index * model.width);
      for (const [id, call] of served) {
        if (call.unread.length > 0) this.#calls.set(id, call);
        else call.finish(call.vectors);
      }
    } catch (error) {
      for (const [, call] of served) call.fail(error);
    }
  }
}
