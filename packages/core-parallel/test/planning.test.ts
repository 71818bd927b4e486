import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import {
  balancedSpans,
  chooseVenue,
  cutTiles,
  evenSpans,
  fillingRoutes,
  Handovers,
  pasteTiles,
  pipelineSchedule,
  ranksOnHost,
  wholeRoutes,
} from "../src/index.js";

const SEEDED = { seed: 6, numRuns: 200 };

/** What a stage does, in order: it starts to receive, waits for what it has received, runs a pass or sends. */
function actionsOf(pipeline, stage) {
  const actions = [];
  const ranks = {
    send: ({ kind, microBatch }, to) => actions.push({ send: `${stage} ${to}`, kind, microBatch }),
    receive: ([microBatch], from) => {
      const message = { kind: from < stage ? "forward" : "backward", microBatch };
      actions.push({ receive: `${from} ${stage}`, ...message });
      return () => actions.push({ wait: `${from} ${stage}`, ...message }) && message;
    },
  };
  const handovers = new Handovers(ranks, pipeline, stage, (microBatch) => [microBatch]);
  for (const pass of pipelineSchedule(pipeline, stage)) {
    const { kind, microBatch } = handovers.receive(pass) ?? pass;
    assert(kind === pass.kind && microBatch === pass.microBatch);
    actions.push({ run: true, ...pass });
    if (pass.sends) handovers.send(pass);
  }
  return actions;
}

/** Throws unless the stages get to the end when each send and receive blocks until its peer makes the other, as NCCL's may. */
function meet(lists) {
  const queues = lists.map((actions) => actions.filter(({ send, receive }) => send || receive));
  for (let moved = true; moved; ) {
    moved = false;
    for (const queue of queues) {
      const { send, kind, microBatch } = queue[0] ?? {};
      const peer = send && queues[send.split(" ")[1]];
      if (!peer || peer[0]?.receive !== send) continue;
      // Here `expect` would take most of the time.
      assert(peer[0].kind === kind && peer.shift().microBatch === microBatch);
      moved = Boolean(queue.shift());
    }
  }
  assert.deepEqual(queues.flat(), []);
}

/** Plays the schedules against each other, and gives when each stage ends if no send blocks. It throws if they get stuck. */
function play(pipeline) {
  const stages = Array.from({ length: pipeline.stages }, (_, stage) => ({
    actions: actionsOf(pipeline, stage),
    ...{ open: new Set(), mostOpen: 0, time: 0 },
  }));
  meet(stages.map(({ actions }) => actions));
  const sent = new Map();
  const canGo = ({ actions: [next] }) => next && (!next.wait || sent.has(`${next.wait} ${next.microBatch}`));
  for (let at = stages.findIndex(canGo); at >= 0; at = stages.findIndex(canGo)) {
    const stage = stages[at];
    const { kind, microBatch, send, wait, run } = stage.actions.shift();
    if (send) sent.set(`${send} ${microBatch}`, stage.time);
    if (wait) stage.time = Math.max(stage.time, sent.get(`${wait} ${microBatch}`));
    if (wait) sent.delete(`${wait} ${microBatch}`);
    if (!run) continue;
    stage.time += kind === "forward" ? 1 : 2;
    if (kind === "backward") assert(stage.open.delete(microBatch));
    else if (pipeline.routes[microBatch].endsAt <= at) stage.open.add(microBatch);
    stage.mostOpen = Math.max(stage.mostOpen, stage.open.size);
  }
  assert.deepEqual([...stages.flatMap(({ actions, open }) => [...actions, ...open]), ...sent], []);
  return stages;
}

describe("a pipeline", () => {
  const sizes = [fc.integer({ min: 1, max: 8 }), fc.integer({ min: 1, max: 12 })];

  test("is idle for one micro-batch less than it has stages, and keeps no more open than stages follow", () => {
    const property = fc.property(...sizes, (stages, count) => {
      const played = play({ stages, routes: wholeRoutes(stages, count) });
      expect(played[0].time).toBe(3 * (count + stages - 1));
      expect(played.map(({ mostOpen }) => mostOpen)).toEqual(played.map((_, stage) => Math.min(count, stages - stage)));
    });
    fc.assert(property, SEEDED);
  });

  test("that only runs forward keeps one open", () => {
    const played = play({ stages: 4, routes: wholeRoutes(4, 6), forwardOnly: true });
    expect(played.map(({ mostOpen, time }) => [mostOpen, time])).toEqual([
      [1, 18],
      [1, 19],
      [1, 20],
      [1, 21],
    ]);
  });

  test("never gets stuck with its bubbles filled, and no stage sees both kinds of partial pass", () => {
    const property = fc.property(...sizes, fc.subarray([0, 1, 2, 3, 4, 5, 6, 7]), (stages, more, exits) => {
      const { warmUp, coolDown } = fillingRoutes(
        stages,
        exits.filter((stage) => stage < stages),
      );
      play({ stages, routes: [...warmUp, ...wholeRoutes(stages, stages + more - 1), ...coolDown] });
      for (const { turnsAt } of warmUp) for (const { endsAt } of coolDown) expect(turnsAt).toBeLessThan(endsAt);
    });
    fc.assert(property, SEEDED);
  });

  test("takes less time over its partial passes than it would over whole ones", () => {
    const { warmUp, coolDown } = fillingRoutes(4, [0, 1, 2, 3]);
    const end = (routes) => Math.max(...play({ stages: 4, routes }).map(({ time }) => time));
    expect([warmUp.length, coolDown.length]).toEqual([2, 2]);
    expect(end([...warmUp, ...wholeRoutes(4, 8), ...coolDown])).toBeLessThan(end(wholeRoutes(4, 10)));
  });
});

test("even spans cover everything, in whole granules", () => {
  expect(evenSpans(5, 3).map(({ count }) => count)).toEqual([2, 2, 1]);
  expect(evenSpans(1, 2)).toEqual([
    { first: 0, count: 1 },
    { first: 1, count: 0 },
  ]);
  expect(evenSpans(200, 2, 64)).toEqual([
    { first: 0, count: 128 },
    { first: 128, count: 72 },
  ]);
});

test("balanced spans are as good as the best of all cuts", () => {
  const sum = (costs) => costs.reduce((total, cost) => total + cost, 0);
  const best = (costs, parts) =>
    parts === 1
      ? sum(costs)
      : Math.min(
          ...costs
            .slice(parts - 1)
            .map((_, at) => Math.max(sum(costs.slice(0, at + 1)), best(costs.slice(at + 1), parts - 1))),
        );
  const property = fc.property(
    fc.array(fc.nat(20), { minLength: 4, maxLength: 9 }),
    fc.integer({ min: 1, max: 4 }),
    (costs, parts) => {
      const cut = balancedSpans(costs, parts).map(({ first, count }) => costs.slice(first, first + count));
      expect(cut.flat()).toEqual(costs);
      expect(Math.max(...cut.map(sum))).toBe(best(costs, parts));
    },
  );
  fc.assert(property, SEEDED);
});

test("tiles are cut and pasted back", () => {
  const tiles = [0, 2].map((first) => ({ rows: { first, count: 1 }, columns: { first: 1, count: 2 } }));
  const stack = cutTiles(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8, 9), 3, tiles);
  const whole = new Float32Array(9);
  pasteTiles(whole, 3, tiles, stack);
  expect([[...stack], [...whole]]).toEqual([
    [2, 3, 8, 9],
    [0, 2, 3, 0, 0, 0, 0, 8, 9],
  ]);
});

describe("the venue", () => {
  afterEach(() => vi.unstubAllEnvs());

  test.each([
    [1, {}, false, "alone"],
    [2, {}, false, "threads"],
    [2, {}, true, "mpirun"],
    [1, { transport: "mpi" }, false, "mpirun"],
    [2, { hostfile: import.meta.filename }, false, "mpirun"],
  ])("of %d ranks with %j, and a need for processes of %s, is %s", (size, settings, needsProcesses, kind) => {
    expect(chooseVenue(size, settings, needsProcesses).kind).toBe(kind);
  });

  test.each(["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])("is the job that %s tells of", (name) => {
    vi.stubEnv(name, "4");
    expect(chooseVenue(4, {})).toEqual({ kind: "joined", size: 4 });
    expect(chooseVenue(2, { transport: "threads" }).kind).toBe("threads");
    expect(() => chooseVenue(2, {})).toThrow(/one of 4 in a job, but the layout has 2 ranks/);
  });

  test.each([
    ["a slots=4 # b slots=9\r\nb slots = 6", 6, 4],
    ["a slots=2\n\nb slots=8", 7, 5],
    ["a\na\na\nb slots=1", 4, 3],
  ])("of the hostfile %j and %d ranks has at most %d on a host", (text, size, most) => {
    const hostfile = join(scratchFolder(), "hosts");
    writeFileSync(hostfile, text);
    expect([
      ranksOnHost(chooseVenue(size, { hostfile })),
      ranksOnHost(chooseVenue(size, { transport: "mpi" })),
    ]).toEqual([most, size]);
  });

  test("is refused when settings clash", () => {
    expect(() => chooseVenue(2, { transport: "threads", hostfile: "hosts" })).toThrow(/needs `parallel.transport` mpi/);
    expect(() => chooseVenue(2, { hostfile: "missing" })).toThrow(/missing is not a file/);
    expect(() => chooseVenue(2, { transport: "threads" }, true)).toThrow(/a process for each rank/);
  });
});
