import { deserialize, serialize } from "node:v8";
import { add, bucketsOf, forParts, lengthOf, type Run } from "./buckets.js";
import { bytesSentFor, countOf, DeviceTensors } from "./device-tensors.js";
import { Endpoint, type Message, type Traffic } from "./endpoint.js";
import { HostTensors } from "./host-tensors.js";
import type { DeviceCall, DeviceLibrary, Sized, StartCalls, TensorCollectives, TensorOps, Wait } from "./tensors.js";
import type { Transport } from "./transport.js";

/** The numbers that a rank takes from all its peers in one round: enough to hide latency, and few enough for a cache. */
const ROUND_NUMBERS = 2 ** 18;
const LEAST_BUCKET = 2 ** 14;
/** Up to this, one round in which every rank sends everything is quicker than two that send less. */
const FEW_NUMBERS = 2 ** 12;

/** One array, or several that count as one. */
export type Numbers = Float32Array | readonly Float32Array[];

const runOf = (numbers: Numbers): Run => (numbers instanceof Float32Array ? [numbers] : numbers);

/**
 * A group of ranks. Each must make the same collective calls in the same order, and calls block. A sum adds
 * its terms in the order of the ranks, so it has the same bits on every rank and transport, whatever its length.
 */
export class Communicator {
  readonly rank: number;
  readonly size: number;
  readonly #endpoint: Endpoint;
  /** The number that each has in the job. */
  readonly #jobRanks: readonly number[];
  readonly #peers: readonly number[];

  private constructor(endpoint: Endpoint, jobRanks: readonly number[], rank: number) {
    this.rank = rank;
    this.size = jobRanks.length;
    this.#endpoint = endpoint;
    this.#jobRanks = jobRanks;
    // Each starts with its own neighbour, so that they do not all crowd one rank.
    this.#peers = jobRanks.slice(1).map((_, step) => (rank + 1 + step) % jobRanks.length);
  }

  /** All the ranks of a job. */
  static over(transport: Transport): Communicator {
    const jobRanks = Array.from({ length: transport.size }, (_, rank) => rank);
    return new Communicator(new Endpoint(transport), jobRanks, transport.rank);
  }

  /** A job of one rank. */
  static alone(): Communicator {
    const nobody = (): never => {
      throw new RangeError("a rank that is alone has nobody to talk to");
    };
    return Communicator.over({ rank: 0, size: 1, send: nobody, receive: nobody, progress() {}, wait() {} });
  }

  /** Of this rank so far, in all its groups. */
  get traffic(): Traffic {
    return { bytesSent: this.#endpoint.bytesSent, seconds: this.#endpoint.seconds };
  }

  /** A sub-group, numbered in the order given. It must include this rank. Making one sends nothing. */
  group(ranks: readonly number[]): Communicator {
    if (!ranks.includes(this.rank)) throw new RangeError(`rank ${this.rank} is not among ${ranks}`);
    return new Communicator(
      this.#endpoint,
      ranks.map((rank) => this.#inJob(rank)),
      ranks.indexOf(this.rank),
    );
  }

  /** The group's collectives on the tensors of `ops`: NCCL's if that has it, and otherwise those below. It sends nothing. */
  tensors<Tensor extends Sized>(ops: TensorOps<Tensor>): TensorCollectives<Tensor> {
    const nccl = ops.nccl?.();
    if (!nccl) return new HostTensors(ops, this);
    const pairWith = (peer: number): Communicator => this.group([Math.min(this.rank, peer), Math.max(this.rank, peer)]);
    return new DeviceTensors(ops, this.rank, (calls, peer) =>
      (peer === undefined ? this : pairWith(peer)).#startOnDevice(nccl, calls),
    );
  }

  /** NCCL's communicator is made in the group's first call, which its ranks reach in the same order as any other. */
  #startOnDevice<Tensor>(nccl: DeviceLibrary<Tensor>, given: readonly DeviceCall<Tensor>[]): Wait {
    const [{ deviceGroups }, key] = [this.#endpoint, this.#jobRanks.join()];
    if (!deviceGroups.has(key)) {
      const id = this.broadcastValue(this.rank === 0 ? nccl.uniqueId() : undefined);
      deviceGroups.set(key, nccl.join(id, this.size, this.rank));
    }
    const calls = given.filter((call) => countOf(call) > 0);
    for (const call of calls) this.#endpoint.bytesSent += bytesSentFor(call, this.size);
    return calls.length > 0 ? (deviceGroups.get(key) as StartCalls<Tensor>)(calls) : () => {};
  }

  #inJob(rank: number): number {
    const inJob = this.#jobRanks[rank];
    if (inJob === undefined) throw new RangeError(`there is no rank ${rank} in a group of ${this.size}`);
    return inJob;
  }

  #addressed([rank, values]: Message): Message {
    if (rank === this.rank) throw new RangeError(`rank ${rank} cannot talk to itself`);
    return [this.#inJob(rank), values];
  }

  /** Sends and receives all of these at once, with no copy, and returns when all are done. */
  exchange(sends: readonly Message[], receives: readonly Message[]): void {
    const addressed = (messages: readonly Message[]): Message[] => messages.map((one) => this.#addressed(one));
    this.#endpoint.exchange(addressed(sends), addressed(receives));
  }

  /** Sends a copy, and does not wait. A long message moves only during later calls, such as `progress` and `flush`. */
  send(values: ArrayBufferView, to: number): void {
    this.#endpoint.sendCopy(this.#addressed([to, values]));
  }

  /** Fills `values`, which must be as long as what was sent. */
  receive(values: ArrayBufferView, from: number): void {
    this.exchange([], [[from, values]]);
  }

  progress(): void {
    this.#endpoint.progress();
  }

  /** Waits until all that `send` was given has left. */
  flush(): void {
    this.#endpoint.flush();
  }

  /** Overwrites `values` with the root's. */
  broadcast(values: ArrayBufferView, root: number = 0): void {
    // The ranks that have it double in each round.
    const place = (this.rank - root + this.size) % this.size;
    for (let reach = 1; reach < this.size; reach *= 2) {
      if (place < reach && place + reach < this.size) this.exchange([[(this.rank + reach) % this.size, values]], []);
      if (place >= reach && place < 2 * reach) this.receive(values, (this.rank - reach + this.size) % this.size);
    }
  }

  /** Calls `round` with each rank's next bucket, until all are used up. */
  #inRounds(shares: readonly Numbers[], round: (bucketOf: (rank: number) => Run) => void): void {
    if (shares.length !== this.size) throw new RangeError(`expected ${this.size} shares, not ${shares.length}`);
    if (this.size === 1) return;
    const length = Math.max(LEAST_BUCKET, Math.floor(ROUND_NUMBERS / (this.size - 1)));
    const buckets = shares.map((share) => bucketsOf(runOf(share), length));
    const rounds = Math.max(...buckets.map((list) => list.length));
    for (let index = 0; index < rounds; index++) round((rank) => buckets[rank]?.[index] ?? []);
  }

  #packed(bucket: Run, slot: number): Float32Array {
    if (bucket.length === 1) return bucket[0] as Float32Array;
    const packed = this.#endpoint.staging(slot, lengthOf(bucket));
    forParts(bucket, (values, offset) => packed.set(values, offset));
    return packed;
  }

  /** Leaves rank r with the sum of every rank's `shares[r]`, in place. Shares may differ in length, or be empty. */
  reduceScatter(shares: readonly Numbers[]): void {
    this.#inRounds(shares, (bucketOf) => {
      const own = bucketOf(this.rank);
      const arrived = (peer: number): Float32Array => this.#endpoint.staging(peer, lengthOf(own));
      const received = new Map(this.#peers.map((peer) => [peer, arrived(peer)]));
      this.exchange(
        this.#peers.map((peer) => [peer, this.#packed(bucketOf(peer), this.size + peer)]),
        [...received],
      );
      forParts(own, (values, offset) => {
        const term = (rank: number): Float32Array =>
          received.get(rank)?.subarray(offset, offset + values.length) ?? values;
        const sum = term(0);
        for (let rank = 1; rank < this.size; rank++) add(rank === this.size - 1 ? values : sum, sum, term(rank));
      });
    });
  }

  /** Overwrites `shares[r]` with rank r's. */
  allGather(shares: readonly Numbers[]): void {
    this.#inRounds(shares, (bucketOf) => {
      const own = this.#packed(bucketOf(this.rank), this.rank);
      const receives = this.#peers.map((peer) => {
        const bucket = bucketOf(peer);
        const landing = bucket.length === 1 ? bucket[0] : this.#endpoint.staging(peer, lengthOf(bucket));
        return [peer, landing as Float32Array] as const;
      });
      this.exchange(
        this.#peers.map((peer) => [peer, own]),
        receives,
      );
      for (const [peer, landing] of receives) {
        forParts(bucketOf(peer), (values, offset) => {
          if (values !== landing) values.set(landing.subarray(offset, offset + values.length));
        });
      }
    });
  }

  /** Overwrites `numbers` with the sum of every rank's. */
  allReduce(numbers: Numbers): void {
    const run = runOf(numbers);
    const length = lengthOf(run);
    const isShort = length <= FEW_NUMBERS;
    const parts = isShort ? [] : bucketsOf(run, Math.ceil(length / this.size));
    const shares = this.#jobRanks.map((_, rank) => (isShort ? run : (parts[rank] ?? [])));
    this.reduceScatter(shares);
    if (!isShort) this.allGather(shares);
  }

  /** The sum of every rank's numbers, in double precision. For a few of them. */
  totals(numbers: Float64Array): Float64Array {
    const all = this.#jobRanks.map((_, rank) => (rank === this.rank ? numbers : new Float64Array(numbers.length)));
    this.#swap(all);
    return numbers.map((_, at) => all.reduce((sum, terms) => sum + (terms[at] as number), 0));
  }

  /** Fills each rank's array from that rank. */
  #swap(arrays: readonly ArrayBufferView[]): void {
    this.exchange(
      this.#peers.map((peer) => [peer, arrays[this.rank] as ArrayBufferView]),
      this.#peers.map((peer) => [peer, arrays[peer] as ArrayBufferView]),
    );
  }

  /** As `send`, for anything that `structuredClone` takes. */
  sendValue(value: unknown, to: number): void {
    for (const part of partsOfValue(value)) this.send(part, to);
  }

  receiveValue<Value>(from: number): Value {
    return readValue((values) => this.receive(values, from));
  }

  /** The root's value. The others' are ignored. */
  broadcastValue<Value>(value: Value | undefined, root: number = 0): Value {
    if (this.rank !== root) return readValue((values) => this.broadcast(values, root));
    if (this.size > 1) for (const part of partsOfValue(value)) this.broadcast(part, root);
    return value as Value;
  }

  /** Every rank's value, by rank. */
  gatherValues<Value>(value: Value): Value[] {
    if (this.size === 1) return [value];
    const own = serialize(value);
    const lengths = this.#jobRanks.map(() => Float64Array.of(own.length));
    this.#swap(lengths);
    const all = lengths.map(([length], rank) => (rank === this.rank ? own : Buffer.alloc(length as number)));
    this.#swap(all);
    return all.map((bytes) => deserialize(bytes) as Value);
  }
}

/** Its length goes first, so that `readValue` can make room for it. */
function partsOfValue(value: unknown): ArrayBufferView[] {
  const bytes = serialize(value);
  return [Float64Array.of(bytes.length), bytes];
}

function readValue<Value>(fill: (values: ArrayBufferView) => void): Value {
  const length = new Float64Array(1);
  fill(length);
  const bytes = Buffer.allocUnsafeSlow(length[0] as number);
  fill(bytes);
  return deserialize(bytes) as Value;
}
