import { type Transfer, type Transport, wrongLength } from "../collectives/transport.js";
import type { Mpi, Request } from "./library.js";

/** MPI's own waits hold a core for as long as they last. Ours poll for this long, and then nap between polls. */
const SPIN_MS = 20;
/** A nap is this share of the wait so far, which bounds the delay that it adds. */
const NAP_SHARE = 0.02;
const LONGEST_NAP_MS = 5;

interface Pending {
  readonly request: Request;
  /** Held so that it is not collected while MPI uses it. */
  readonly bytes: Uint8Array;
  readonly from: number | undefined;
  done: boolean;
}

export class MpiTransport implements Transport {
  readonly rank: number;
  readonly size: number;
  readonly #open: Set<Pending> = new Set();
  readonly #neverRung: Int32Array = new Int32Array(new SharedArrayBuffer(4));

  constructor(
    private readonly mpi: Mpi,
    /** Set to 1 during a long wait, for the heartbeat. */
    private readonly isWaiting: Int32Array,
  ) {
    this.rank = mpi.rank;
    this.size = mpi.size;
  }

  #track(request: Request, bytes: Uint8Array, from?: number): Transfer {
    const pending = { request, bytes, from, done: false };
    this.#open.add(pending);
    return pending;
  }

  send(bytes: Uint8Array, to: number): Transfer {
    return this.#track(this.mpi.send(bytes, to), bytes);
  }

  receive(bytes: Uint8Array, from: number): Transfer {
    return this.#track(this.mpi.receive(bytes, from), bytes, from);
  }

  progress(): void {
    for (const pending of this.#open) {
      const { request, bytes, from } = pending;
      const length = this.mpi.test(request);
      if (length === false) continue;
      pending.done = true;
      this.#open.delete(pending);
      if (from !== undefined && length !== bytes.length)
        throw wrongLength(from, bytes.length, Number.isFinite(length) ? length : "more");
    }
  }

  wait(transfers: readonly Transfer[]): void {
    const start = performance.now();
    for (this.progress(); !transfers.every(({ done }) => done); this.progress()) {
      const waited = performance.now() - start;
      if (waited < SPIN_MS) continue;
      Atomics.store(this.isWaiting, 0, 1);
      Atomics.wait(this.#neverRung, 0, 0, Math.min(LONGEST_NAP_MS, NAP_SHARE * waited));
      // Open MPI looks at its sockets on only some calls.
      for (let call = 0; call < 8; call++) this.progress();
    }
    Atomics.store(this.isWaiting, 0, 0);
  }
}
