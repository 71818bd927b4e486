import { describe, expect, test } from "vitest";
import { withCrew } from "../src/index.js";
import { isAlive, processesBelow, sharedCrew, skipWithoutMpi, venueOf } from "./ranks.js";

const WORKER = new URL("worker.js", import.meta.url);
const SIZE = 3;
const forEachRank = (make) => Array.from({ length: SIZE }, (_, rank) => make(rank));

describe.each(["threads", "mpi"])("over %s", (transport) => {
  const call = sharedCrew(WORKER, transport, SIZE);
  const onRanks = (work, argument) => call("run", String(work), argument);

  test("ranks know their places", async () => {
    expect(
      await onRanks(({ rank, size }, _, { localRank, ranksOnCpus }) => ({ rank, size, localRank, ranksOnCpus })),
    ).toMatchObject(forEachRank((rank) => ({ rank, size: SIZE, localRank: rank, ranksOnCpus: SIZE })));
  });

  // The longest takes several rounds, and wraps around every buffer on the way.
  test.each([0, 1, 2, 4097, 1_500_001])("all-reduce adds %d numbers in the order of the ranks", async (length) => {
    const wrong = await onRanks((world, length) => {
      const scales = [1000, 1, 0.001];
      const term = (rank, at) => Math.fround(((((at + rank) * 0.7548776662466927) % 2) - 1) * scales[rank]);
      const values = new Float32Array(length).map((_, at) => term(world.rank, at));
      world.allReduce([values.subarray(0, 1), values.subarray(1, 70), values.subarray(70)]);
      return values.findIndex((sum, at) => sum !== Math.fround(Math.fround(term(0, at) + term(1, at)) + term(2, at)));
    }, length);
    expect(wrong).toEqual([-1, -1, -1]);
  });

  test("reduce-scatter and all-gather take shares of any lengths", async () => {
    const results = await onRanks((world) => {
      const shares = [3, 0, 1].map((length, owner) => new Float32Array(length).fill(10 ** world.rank * (owner + 1)));
      world.reduceScatter(shares);
      const own = [...shares[world.rank]];
      world.allGather(shares);
      return { own, all: shares.map((share) => [...share]) };
    });
    const all = [[111, 111, 111], [], [333]];
    expect(results).toEqual(forEachRank((rank) => ({ own: all[rank], all })));
  });

  test.each([0, 1, 2])("broadcast from rank %d", async (root) => {
    const results = await onRanks((world, root) => {
      const values = new Int32Array(5).fill(world.rank);
      world.broadcast(values, root);
      return [values[4], world.broadcastValue(new Map([["from", world.rank]]), root).get("from")];
    }, root);
    expect(results).toEqual(forEachRank(() => [root, root]));
  });

  test("sends never block, arrive in order, and are counted", async () => {
    const results = await onRanks((world) => {
      const [before, values] = [world.traffic.bytesSent, new Float32Array(2_000_000)];
      for (const message of [1, 2]) world.send(values.fill(10 * world.rank + message), (world.rank + 1) % 3);
      const heard = [1, 2].map(() => {
        world.receive(values, (world.rank + 2) % 3);
        return values.at(-1);
      });
      world.flush();
      return [...heard, world.traffic.bytesSent - before];
    });
    expect(results).toEqual([
      [21, 22, 16e6],
      [1, 2, 16e6],
      [11, 12, 16e6],
    ]);
  });

  test("sub-groups are numbered as given, and keep to themselves", async () => {
    const results = await onRanks((world) => {
      const group = world.group(world.rank === 1 ? [1] : [2, 0]);
      return [
        group.rank,
        group.totals(Float64Array.of(world.rank + 2 ** 40))[0] % 2 ** 40,
        world.totals(Float64Array.of(1))[0],
      ];
    });
    expect(results).toEqual([
      [1, 2, 3],
      [0, 1, 3],
      [0, 2, 3],
    ]);
  });

  test("a call and its result may be megabytes long", async () => {
    const sent = Int32Array.from({ length: 1e6 }, (_, at) => at);
    const [echo] = await onRanks(({ rank }, sent) => (rank === 0 ? sent : sent.length), sent);
    expect(Buffer.from(echo.buffer, echo.byteOffset, echo.byteLength).equals(Buffer.from(sent.buffer))).toBe(true);
  });

  const failures = {
    throws: [
      (world) => (world.rank === 1 ? world.group([0]) : world.totals(Float64Array.of(1))),
      /^Rank 1 failed: RangeError: rank 1 is not among 0/,
    ],
    exits: [
      (world) => (world.rank === 1 ? process.exit(3) : world.totals(Float64Array.of(1))),
      /^Rank 1 ended with status 3/,
    ],
    "gets a message of the wrong length": [
      (world) => (world.rank === 1 ? world.receive(new Uint8Array(8), 0) : world.send(new Uint8Array(4), 1)),
      /^Rank 1 failed: .*expected 8 bytes from rank 0, but it sent 4/,
    ],
    ...(transport === "mpi" && {
      "is killed": [
        (world) => (world.rank === 1 ? process.kill(process.pid, "SIGKILL") : world.totals(Float64Array.of(1))),
        /^Rank 1 was killed .* by signal 9/,
      ],
    }),
  };
  test.for(Object.keys(failures))("when a rank %s, all end and the error names it", async (name, context) => {
    skipWithoutMpi(context, transport);
    const [work, message] = failures[name];
    const others = processesBelow().map(({ pid }) => pid);
    let started = [];
    const job = withCrew({ module: WORKER, venue: venueOf(transport, 2) }, async (crew) => {
      await crew.call("run", "() => {}");
      started = processesBelow().filter(({ pid }) => !others.includes(pid));
      await crew.call("run", String(work));
    });
    await expect(job).rejects.toMatchObject({ name: "RankError", rank: 1, message: expect.stringMatching(message) });
    expect(started.length).toBe(transport === "mpi" ? 3 : 0);
    await expect.poll(() => started.filter(({ pid }) => isAlive(pid)), { timeout: 10_000 }).toEqual([]);
  });
});
