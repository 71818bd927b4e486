import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";

export interface Holder {
  readonly tokens: readonly number[];
  /** Its blocks. */
  readonly table: number[];
  /** Blocks are shared only between sequences of the same kind. It is not a number. */
  readonly blockKind: string;
}

/** A full block, which any sequence that starts with the same tokens may read. */
interface SharedBlock {
  readonly block: number;
  readonly key: string;
  /** Stands for every token up to the block's end. Unlike the block's number, it is never used again. */
  readonly serial: number;
  users: number;
}

/**
 * Hands out the blocks of a KV cache, and finds those that already hold the start of a sequence. Sharing is exact,
 * because a token's keys and values do not depend on the pass that made them.
 */
export class BlockPool {
  readonly #capacity: number;
  readonly #mostIdle: number;
  /** Blocks below this have been used. They go out again before a new one, which would take more memory. */
  #touched: number = 0;
  #serials: number = 0;
  readonly #free: number[] = [];
  readonly #byKey: Map<string, SharedBlock> = new Map();
  readonly #byBlock: Map<number, SharedBlock> = new Map();
  /** Those with no user, least recently used first. */
  readonly #idle: Set<SharedBlock> = new Set();

  constructor(capacity: number, mostIdle: number) {
    this.#capacity = capacity;
    this.#mostIdle = mostIdle;
  }

  /** Blocks that no sequence holds. */
  get available(): number {
    return this.#capacity - this.#touched + this.#free.length + this.#idle.size;
  }

  /** Names block `index` of `tokens`. The table's earlier blocks must be shared ones. */
  keyOf({ table, tokens, blockKind }: Holder, index: number): string {
    const parent = this.#byBlock.get(table[index - 1] as number)?.serial ?? blockKind;
    return `${parent}:${tokens.slice(index * CACHE_BLOCK_TOKENS, (index + 1) * CACHE_BLOCK_TOKENS)}`;
  }

  /** Ends the table with the shared block of that name, if there is one, in place of any that was begun at `index`. */
  reuse(table: number[], index: number, key: string): boolean {
    const shared = this.#byKey.get(key);
    if (shared) this.#free.push(...table.splice(index, table.length, this.#use(shared)));
    return shared !== undefined;
  }

  /** Adds a block to be written. One must be available. */
  extend(table: number[]): void {
    if (this.#free.length === 0 && this.#touched === this.#capacity) this.#forgetOldest();
    table.push(this.#free.pop() ?? this.#touched++);
  }

  /** Offers a block that has just been filled to other sequences, or swaps it for its twin. */
  share(holder: Holder, index: number): void {
    const { table } = holder;
    const [key, block] = [this.keyOf(holder, index), table[index] as number];
    const twin = this.#byKey.get(key);
    if (twin) {
      this.#free.push(block);
      table[index] = this.#use(twin);
      return;
    }
    const shared = { block, key, serial: ++this.#serials, users: 1 };
    this.#byKey.set(key, shared);
    this.#byBlock.set(block, shared);
  }

  /** Empties the table, from its end, so that a prefix outlasts what follows it. */
  release(table: number[]): void {
    for (const block of table.splice(0).reverse()) {
      const shared = this.#byBlock.get(block);
      if (!shared) this.#free.push(block);
      else if (--shared.users === 0) this.#idle.add(shared);
    }
    while (this.#idle.size > this.#mostIdle) this.#forgetOldest();
  }

  #use(shared: SharedBlock): number {
    shared.users++;
    this.#idle.delete(shared);
    return shared.block;
  }

  #forgetOldest(): void {
    const [oldest] = this.#idle;
    if (!oldest) throw new Error("the KV cache has no block to spare");
    this.#idle.delete(oldest);
    this.#byKey.delete(oldest.key);
    this.#byBlock.delete(oldest.block);
    this.#free.push(oldest.block);
  }
}
