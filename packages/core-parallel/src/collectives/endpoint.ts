import type { Transfer, Transport } from "./transport.js";

/** MPI counts a message's bytes in 32 bits. */
const LONGEST_MESSAGE = 2 ** 30;

/** A rank, and what goes to it or comes from it. */
export type Message = readonly [rank: number, values: ArrayBufferView];

export interface Traffic {
  readonly bytesSent: number;
  /** In moving messages and in waiting for them. */
  readonly seconds: number;
}

function partsOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array[] {
  const parts: Uint8Array[] = [];
  for (let at = 0; at < byteLength; at += LONGEST_MESSAGE)
    parts.push(new Uint8Array(buffer, byteOffset + at, Math.min(LONGEST_MESSAGE, byteLength - at)));
  return parts;
}

/** What all the communicators of one rank share: its transport, its buffers and its counts. Ranks are the job's. */
export class Endpoint implements Traffic {
  bytesSent: number = 0;
  seconds: number = 0;
  /** The groups that NCCL has been told of, by their ranks. A rank uses one device for as long as it lives. */
  readonly deviceGroups: Map<string, unknown> = new Map();
  readonly #transport: Transport;
  readonly #copies: { bytes: Uint8Array; transfers: Transfer[] }[] = [];
  readonly #staging: Float32Array[] = [];

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  #post([to, values]: Message): Transfer[] {
    this.bytesSent += values.byteLength;
    return partsOf(values).map((part) => this.#transport.send(part, to));
  }

  #wait(start: () => Transfer[]): void {
    const before = performance.now();
    this.#transport.wait(start());
    this.seconds += (performance.now() - before) / 1000;
  }

  exchange(sends: readonly Message[], receives: readonly Message[]): void {
    this.#wait(() => [
      ...receives.flatMap(([from, values]) => partsOf(values).map((part) => this.#transport.receive(part, from))),
      ...sends.flatMap((message) => this.#post(message)),
    ]);
  }

  sendCopy([to, { buffer, byteOffset, byteLength }]: Message): void {
    let copy = this.#copies.find(({ transfers }) => transfers.every(({ done }) => done));
    if (!copy) {
      copy = { bytes: new Uint8Array(byteLength), transfers: [] };
      this.#copies.push(copy);
    }
    if (copy.bytes.length < byteLength) copy.bytes = new Uint8Array(byteLength);
    copy.bytes.set(new Uint8Array(buffer, byteOffset, byteLength));
    copy.transfers = this.#post([to, copy.bytes.subarray(0, byteLength)]);
    this.#transport.progress();
  }

  progress(): void {
    this.#transport.progress();
  }

  flush(): void {
    this.#wait(() => this.#copies.flatMap(({ transfers }) => transfers));
  }

  /** Room with any contents, good until the next call for that slot. */
  staging(slot: number, length: number): Float32Array {
    if ((this.#staging[slot]?.length ?? -1) < length) this.#staging[slot] = new Float32Array(length);
    return (this.#staging[slot] as Float32Array).subarray(0, length);
  }
}
