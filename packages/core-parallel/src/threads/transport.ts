import { type Transfer, type Transport, wrongLength } from "../collectives/transport.js";

/** Counters are this far apart, so that two threads never write to one cache line. */
const LINE_BYTES = 128;
/** A message is its length, and then its bytes, each padded to this. */
const WORD_BYTES = 8;
/** A reader can start on this much while the writer copies the next. */
const CHUNK_BYTES = 2 ** 17;
const ALL_RINGS_BYTES = 2 ** 28;
/** Waking a thread takes tens of microseconds, which decoding would pay at every layer. */
const SPIN_MS = 0.3;

const padded = (bytes: number): number => Math.ceil(bytes / WORD_BYTES) * WORD_BYTES;

function ringBytes(size: number): number {
  return 2 ** Math.max(14, Math.min(22, Math.floor(Math.log2(ALL_RINGS_BYTES / size ** 2))));
}

/** A bell for each rank, and then a ring for each ordered pair. Rings that are never used take no memory. */
export function sharedMemoryFor(size: number): SharedArrayBuffer {
  return new SharedArrayBuffer(size * LINE_BYTES + size ** 2 * (2 * LINE_BYTES + ringBytes(size)));
}

/** Beside a rank's bell: 1 while it sleeps on that bell. */
export function sleepFlagOf(memory: SharedArrayBuffer, rank: number): Int32Array {
  return new Int32Array(memory, rank * LINE_BYTES + WORD_BYTES, 1);
}

interface Pending {
  readonly bytes: Uint8Array;
  /** Undefined until its length has gone through. */
  moved: number | undefined;
  done: boolean;
}

/** One end of a ring buffer that has one writer and one reader. */
class RingEnd {
  readonly queue: Pending[] = [];
  /** Bytes written and bytes read, modulo 2^32. */
  readonly #written: Int32Array;
  readonly #read: Int32Array;
  readonly #data: Uint8Array;
  readonly #lengths: Float64Array;

  constructor(
    memory: SharedArrayBuffer,
    size: number,
    private readonly from: number,
    to: number,
    private readonly writes: boolean,
    private readonly ringOther: () => void,
  ) {
    const capacity = ringBytes(size);
    const start = size * LINE_BYTES + (from * size + to) * (2 * LINE_BYTES + capacity);
    this.#written = new Int32Array(memory, start, 1);
    this.#read = new Int32Array(memory, start + LINE_BYTES, 1);
    this.#data = new Uint8Array(memory, start + 2 * LINE_BYTES, capacity);
    this.#lengths = new Float64Array(memory, start + 2 * LINE_BYTES, capacity / WORD_BYTES);
  }

  /** Moves one chunk, if it can. */
  move(): boolean {
    const [pending] = this.queue;
    if (!pending) return false;
    const capacity = this.#data.length;
    const filled = (Atomics.load(this.#written, 0) - Atomics.load(this.#read, 0)) | 0;
    const own = this.writes ? this.#written : this.#read;
    const place = (own[0] as number) & (capacity - 1);
    const usable = Math.min(this.writes ? capacity - filled : filled, capacity - place, CHUNK_BYTES);
    if (usable === 0) return false;
    Atomics.add(own, 0, pending.moved === undefined ? this.#begin(pending, place) : this.#copy(pending, place, usable));
    this.ringOther();
    pending.done = pending.moved === pending.bytes.length;
    if (pending.done) this.queue.shift();
    return true;
  }

  #begin(pending: Pending, place: number): number {
    const { length } = pending.bytes;
    if (this.writes) this.#lengths[place / WORD_BYTES] = length;
    const sent = this.#lengths[place / WORD_BYTES] as number;
    if (sent !== length) throw wrongLength(this.from, length, sent);
    pending.moved = 0;
    return WORD_BYTES;
  }

  #copy(pending: Pending, place: number, usable: number): number {
    const { bytes, moved = 0 } = pending;
    const count = Math.min(usable, bytes.length - moved);
    if (this.writes) this.#data.set(bytes.subarray(moved, moved + count), place);
    else bytes.set(this.#data.subarray(place, place + count), moved);
    pending.moved = moved + count;
    return padded(count);
  }
}

/** For the worker threads of one process. */
export class ThreadTransport implements Transport {
  readonly #bell: Int32Array;
  readonly #isAsleep: Int32Array;
  readonly #outgoing: RingEnd[];
  readonly #incoming: RingEnd[];
  readonly #busy: Set<RingEnd> = new Set();

  constructor(
    memory: SharedArrayBuffer,
    readonly rank: number,
    readonly size: number,
    /** Whether a rank has a core to itself, on which it may as well spin. */
    private readonly spins: boolean,
  ) {
    const bells = Array.from({ length: size }, (_, owner) => new Int32Array(memory, owner * LINE_BYTES, 1));
    const ring = (bell: Int32Array) => (): void => {
      Atomics.add(bell, 0, 1);
      Atomics.notify(bell, 0);
    };
    this.#bell = bells[rank] as Int32Array;
    this.#isAsleep = sleepFlagOf(memory, rank);
    this.#outgoing = bells.map((bell, to) => new RingEnd(memory, size, rank, to, true, ring(bell)));
    this.#incoming = bells.map((bell, from) => new RingEnd(memory, size, from, rank, false, ring(bell)));
  }

  #enqueue(end: RingEnd, bytes: Uint8Array): Transfer {
    const pending = { bytes, moved: undefined, done: false };
    end.queue.push(pending);
    this.#busy.add(end);
    return pending;
  }

  send(bytes: Uint8Array, to: number): Transfer {
    return this.#enqueue(this.#outgoing[to] as RingEnd, bytes);
  }

  receive(bytes: Uint8Array, from: number): Transfer {
    return this.#enqueue(this.#incoming[from] as RingEnd, bytes);
  }

  progress(): void {
    for (let moved = true; moved; ) {
      moved = false;
      for (const end of this.#busy) {
        if (end.move()) moved = true;
        if (end.queue.length === 0) this.#busy.delete(end);
      }
    }
  }

  wait(transfers: readonly Transfer[]): void {
    for (;;) {
      const rung = Atomics.load(this.#bell, 0);
      this.progress();
      if (transfers.every(({ done }) => done)) return;
      const until = performance.now() + (this.spins ? SPIN_MS : 0);
      while (Atomics.load(this.#bell, 0) === rung) {
        if (performance.now() < until) continue;
        Atomics.store(this.#isAsleep, 0, 1);
        Atomics.wait(this.#bell, 0, rung);
        Atomics.store(this.#isAsleep, 0, 0);
      }
    }
  }
}
