import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import type { BlockPool } from "./block-pool.js";
import type { EngineSettings } from "./settings.js";

/** A sequence, as the scheduler sees it. */
export interface Scheduled {
  /** The prompt and then the reply so far. */
  readonly tokens: readonly number[];
  /** The first position whose logits it still needs. */
  readonly firstWanted: number;
  readonly table: number[];
  /** How many tokens have their keys and values in the table's blocks. */
  filled: number;
  startedAt: number | undefined;
  reusedTokens: number;
}

/** The next `rows` tokens of a sequence, from `filled` on. */
export interface Turn<Sequence> {
  readonly sequence: Sequence;
  readonly rows: number;
}

const blocksFor = (tokens: number): number => Math.ceil(tokens / CACHE_BLOCK_TOKENS);

/**
 * Decides what goes into each pass, first come first served. When the cache is full the newest sequence gives up its
 * blocks and waits, and is later read again from its tokens, with the same result.
 */
export class Scheduler<Sequence extends Scheduled> {
  readonly #pool: BlockPool;
  readonly #settings: Pick<EngineSettings, "maxSequences" | "prefillChunk">;
  /** Oldest first, and all older than those that wait. */
  readonly #running: Sequence[] = [];
  readonly #waiting: Sequence[] = [];
  /** Those that have been in a pass, so that reading their own blocks again does not count as reuse. */
  readonly #begun: WeakSet<Sequence> = new WeakSet();

  constructor(pool: BlockPool, settings: Pick<EngineSettings, "maxSequences" | "prefillChunk">) {
    this.#pool = pool;
    this.#settings = settings;
  }

  get busy(): boolean {
    return this.#running.length + this.#waiting.length > 0;
  }

  /** The sequence must fit in the cache alone. */
  add(sequence: Sequence): void {
    this.#waiting.push(sequence);
  }

  remove(sequence: Sequence): void {
    for (const list of [this.#running, this.#waiting]) {
      if (list.includes(sequence)) list.splice(list.indexOf(sequence), 1);
    }
    this.#pool.release(sequence.table);
  }

  /** A row for each sequence that is writing, and a chunk of prompts. The blocks for them are in the tables. */
  plan(): Turn<Sequence>[] {
    this.#admit();
    const turns: Turn<Sequence>[] = [];
    const underway = new Set<string>();
    let promptRows = this.#settings.prefillChunk;
    for (const sequence of this.#running) {
      const missing = this.#reusePrefix(sequence);
      // An older sequence is about to fill the same block, so this one waits for it.
      if (missing !== undefined && underway.has(missing)) continue;
      const pending = sequence.tokens.length - sequence.filled;
      const rows = pending === 1 ? 1 : Math.min(pending, promptRows);
      if (rows === 0 || !this.#makeRoom(sequence, rows)) continue;
      if (missing !== undefined) underway.add(missing);
      if (pending > 1) promptRows -= rows;
      this.#begun.add(sequence);
      turns.push({ sequence, rows });
    }
    return turns;
  }

  /** Records that the turn's pass has run. */
  advance({ sequence, rows }: Turn<Sequence>): void {
    const first = Math.floor(sequence.filled / CACHE_BLOCK_TOKENS);
    sequence.filled += rows;
    for (let index = first; (index + 1) * CACHE_BLOCK_TOKENS <= sequence.filled; index++) {
      this.#pool.share(sequence.table, sequence.tokens, index);
    }
  }

  #admit(): void {
    // With a block to spare for each, so that one that has just given way is not let straight back in.
    const lacking = ({ tokens, table }: Sequence): number => blocksFor(tokens.length) + 1 - table.length;
    let room = this.#running.reduce((rest, sequence) => rest - lacking(sequence), this.#pool.available);
    for (
      let next = this.#waiting[0];
      next && this.#running.length < this.#settings.maxSequences;
      next = this.#waiting[0]
    ) {
      room -= lacking(next);
      if (room < 0 && this.#running.length > 0) return;
      next.startedAt ??= performance.now();
      this.#running.push(next);
      this.#waiting.shift();
    }
  }

  /** Takes the blocks that the cache already holds, and gives the key of the next that it could have used. */
  #reusePrefix(sequence: Sequence): string | undefined {
    const { table, tokens } = sequence;
    while (sequence.filled % CACHE_BLOCK_TOKENS === 0 && sequence.filled + CACHE_BLOCK_TOKENS <= sequence.firstWanted) {
      const key = this.#pool.keyOf(table, tokens, table.length);
      if (!this.#pool.reuse(table, key)) return key;
      sequence.filled += CACHE_BLOCK_TOKENS;
      if (!this.#begun.has(sequence)) sequence.reusedTokens = sequence.filled;
    }
    return undefined;
  }

  /** False if the sequence itself had to give way. */
  #makeRoom(sequence: Sequence, rows: number): boolean {
    while (sequence.table.length < blocksFor(sequence.filled + rows)) {
      if (this.#pool.available > 0) {
        this.#pool.extend(sequence.table);
        continue;
      }
      const newest = this.#running.pop() as Sequence;
      this.#pool.release(newest.table);
      newest.filled = 0;
      this.#waiting.unshift(newest);
      if (newest === sequence) return false;
    }
    return true;
  }
}
