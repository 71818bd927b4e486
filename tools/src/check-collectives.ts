// Runs every collective on tensors, and compares the results with sums that are exact in any order. On a GPU that is NCCL.
import {
  type Communicator,
  chooseVenue,
  crewMain,
  evenSpans,
  type RankContext,
  type RankMain,
  type Span,
  withCrew,
} from "@offramp/core-parallel";
import { type Backend, type BackendOptions, needsOwnProcess, openBackend, type Tensor } from "@offramp/kernels";
import { consume } from "@offramp/transformer";

/** Spelt so that it is the compiled file when this one runs from source too. */
const MODULE = new URL("../dist/check-collectives.js", import.meta.url);

export interface CollectivesReport {
  readonly device: string;
  /** Undefined if the tensors went through the host. */
  readonly ncclVersion: string | undefined;
  readonly checks: number;
  /** Those that some rank got wrong. */
  readonly failures: readonly string[];
}

/** Each check's name, and whether it passed on this rank. */
function* checksOf(ops: Backend, world: Communicator, share: number): Generator<[string, boolean]> {
  const { rank, size } = world;
  const collectives = world.tensors(ops);
  const length = size * share;
  const all = { first: 0, count: length };
  const ofRank = (owner: number) => (at: number) => (owner + 1) * (1 + (at % 251));
  const summed = (at: number): number => ((size * (size + 1)) / 2) * ofRank(0)(at);
  const own = ({ first, count }: Span = all): Tensor => {
    const variable = ops.variable([count]);
    ops.assign(
      variable,
      new Float32Array(count).map((_, at) => ofRank(rank)(first + at) / 2),
    );
    // The last write is only queued, so a collective that did not wait for it could see halves.
    ops.combine([{ target: { tensor: variable, first: 0, count } }], 2);
    return variable;
  };
  /** Consumes a tensor, whose numbers from `start` on are to be those of `span`. */
  const holds = (tensor: Tensor, expected: (at: number) => number, span: Span = all, start = span.first): boolean =>
    consume(tensor, ops.read)
      .subarray(start, start + span.count)
      .every((value, at) => value === expected(span.first + at));
  const changed = (start: (tensor: Tensor) => () => void): Tensor => {
    const tensor = own();
    start(tensor)();
    return tensor;
  };

  const rest = changed((tensor) => collectives.allReduce([{ tensor, first: 1, count: length - 1 }]));
  yield ["allReduce", holds(rest, (at) => (at === 0 ? ofRank(rank) : summed)(at))];
  yield ["sum", holds(consume(own(), collectives.sum.bind(collectives)), summed)];
  const divisions = {
    equal: evenSpans(length, size),
    unequal: evenSpans(length, size, share + 1),
    "empty but for one": evenSpans(length, size, length).reverse(),
  };
  for (const [name, shares] of Object.entries(divisions)) {
    const span = shares[rank] as Span;
    const gathered = (at: number): number =>
      ofRank(shares.findIndex(({ first, count }) => at >= first && at < first + count))(at);
    const results = {
      reduceScatter: changed((tensor) => collectives.reduceScatter([{ tensor, shares }])),
      allGather: changed((tensor) => collectives.allGather([{ tensor, shares }])),
      shareOfSum: consume(own(), (term) => collectives.shareOfSum(term, shares, [span.count])),
      gather: consume(own(span), (part) => collectives.gather(part, shares, [length])),
    };
    yield [`reduceScatter, shares ${name}`, holds(results.reduceScatter, summed, span)];
    yield [`allGather, shares ${name}`, holds(results.allGather, gathered)];
    yield [`shareOfSum, shares ${name}`, holds(results.shareOfSum, summed, span, 0)];
    yield [`gather, shares ${name}`, holds(results.gather, gathered)];
  }

  const [before, after] = [(rank + size - 1) % size, (rank + 1) % size];
  // Only NCCL lets a rank send to itself.
  if (size > 1 || ops.nccl?.()) {
    const arrived = ops.variable([length]);
    consume(own(), (tensor) => collectives.exchange([[after, tensor]], [[before, arrived]]));
    yield ["exchange", holds(arrived, ofRank(before))];
  }
  if (size === 1) return;
  // Round the ring, from rank 0. What was sent is overwritten at once, which must not reach the receiver.
  const send = (): void =>
    consume(own(), (tensor) => {
      collectives.send(tensor, after);
      ops.combine([{ target: { tensor, ...all } }], 0);
    });
  if (rank === 0) send();
  const arrival = collectives.receive([length], before)();
  if (rank > 0) send();
  world.flush();
  yield ["send and receive", holds(arrival, ofRank(before))];
}

interface Checker {
  check(options: BackendOptions, shares: readonly number[]): Promise<CollectivesReport>;
}

const create = ({ world, localRank }: RankContext): Checker => ({
  async check(options: BackendOptions, shares: readonly number[]): Promise<CollectivesReport> {
    const ops = await openBackend({ ...options, localRank, threads: 1 });
    const results = shares.flatMap((share) =>
      Array.from(checksOf(ops, world, share), ([name, passed]) => ({ name: `${name}, ${share} a rank`, passed })),
    );
    const failed = results.flatMap(({ name, passed }) => (passed ? [] : [`${name}, on rank ${world.rank}`]));
    const failures = world.gatherValues(failed).flat();
    return { device: ops.device, ncclVersion: ops.nccl?.()?.version, checks: results.length, failures };
  },
});

export default crewMain(create) as RankMain;

/**
 * One rank runs in this process, and needs no MPI. `shares` are the numbers for each rank, tried in turn: NCCL has one
 * protocol for short messages and another for long ones.
 */
export async function checkCollectives(
  ranks: number,
  options: Pick<BackendOptions, "backend" | "device">,
  shares: readonly number[] = [5, 2 ** 20],
): Promise<CollectivesReport> {
  const venue = chooseVenue(ranks, {}, needsOwnProcess(options));
  const report = await withCrew({ create, module: MODULE, venue }, (crew) => crew.call("check", options, shares));
  return "result" in report ? report.result : report;
}
