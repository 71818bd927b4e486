import type { Ops, Variable } from "@offramp/kernels";

/** The keys and values of one sequence, for each attention sublayer that has seen it. */
export class KvCache {
  /** Tokens held. Lowering it forgets the later ones. */
  length: number = 0;
  readonly #buffers: Map<string, Variable> = new Map();

  constructor(readonly capacity: number) {}

  /** [capacity, width], made when a sublayer first asks. */
  buffer(ops: Ops, sublayer: string, width: number): Variable {
    const buffer = this.#buffers.get(sublayer) ?? ops.variable([this.capacity, width]);
    this.#buffers.set(sublayer, buffer);
    return buffer;
  }

  dispose(): void {
    for (const buffer of this.#buffers.values()) buffer.dispose();
    this.#buffers.clear();
    this.length = 0;
  }
}
