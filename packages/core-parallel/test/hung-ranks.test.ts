import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { withCrew } from "../dist/index.js";
import { CallWatch } from "../src/job/hangs.js";
import { isAlive, processesBelow, skipWithoutMpi, venueOf } from "./ranks.js";

const module = new URL("worker.js", import.meta.url);
const meet = String((world) => world.totals(Float64Array.of(1))[0]);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
afterEach(() => vi.useRealTimers());

test("MPI ranks outlast a long computation and signals to every process, and a stopped one is named", async (context) => {
  skipWithoutMpi(context);
  let started = [];
  let survivors = [];
  const job = withCrew({ module, venue: { ...venueOf("mpi", 2), timeoutSeconds: 1 } }, async (crew) => {
    await crew.call("run", meet);
    started = processesBelow();
    for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) for (const { pid } of started) process.kill(pid, signal);
    const slow = (world) => world.rank === 1 && Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1300);
    await crew.call("run", String(slow));
    survivors = await crew.call("run", meet);
    process.kill(started.find(({ rank }) => rank === 1).pid, "SIGSTOP");
    await crew.call("run", meet);
  });
  await expect(job).rejects.toThrow(/^Rank 1 \(process \d+ on .+\) has hung: it gave no sign of life for 1 s/);
  expect([survivors, started.length]).toEqual([[2, 2], 3]);
  await expect.poll(() => started.filter(({ pid }) => isAlive(pid)), { timeout: 10_000 }).toEqual([]);
});

test("in the user's own mpirun, a stopped rank is named and the job fails", async (context) => {
  skipWithoutMpi(context);
  const program = `
    import { withCrew } from ${JSON.stringify(new URL("../dist/index.js", import.meta.url))};
    const create = ({ world }) => ({
      step() {
        if (world.rank === 1) process.kill(process.pid, "SIGSTOP");
        world.totals(Float64Array.of(1));
      },
    });
    await withCrew({ create, venue: { kind: "joined", size: 2, timeoutSeconds: 1 } }, (crew) => crew.call("step"));`;
  const flags = "--allow-run-as-root --oversubscribe -np 2 --mca odls_base_sigkill_timeout 0".split(" ");
  const child = spawn("mpirun", [...flags, process.execPath, "--input-type=module", "-e", program]);
  onTestFinished(() => void child.kill());
  const [[status], stderr] = await Promise.all([once(child, "close"), child.stderr.toArray()]);
  expect([status, stderr.join("")]).toEqual([1, expect.stringContaining("Rank 1 has hung")]);
});

test("a thread that is stuck in a loop is named, and ended", async () => {
  const spin = (world) => {
    while (world.rank === 1);
  };
  const job = withCrew({ module, venue: { ...venueOf("threads", 2), timeoutSeconds: 1 } }, async (crew) => {
    // The first call's start-up counts as no time, and then the clock is wound on.
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    await crew.call("run", meet);
    const stuck = crew.call("run", String(spin));
    await sleep(500);
    vi.advanceTimersByTime(21_000);
    await stuck;
  });
  await expect(job).rejects.toMatchObject({ rank: 1, message: expect.stringMatching(/^Rank 1 has hung.* 20 s/) });
});

test("a call may take any time at first, and then twenty times the longest, not counting a suspension", async () => {
  vi.useFakeTimers();
  const [watch, onStuck] = [new CallWatch(30, () => [3]), vi.fn()];
  const take = async (seconds) => {
    const call = watch.time("step", sleep(1000 * seconds), onStuck);
    // As after a night with the lid closed.
    vi.setSystemTime(Date.now() + 1e8);
    vi.advanceTimersByTime(1000 * seconds);
    await call;
  };
  await take(700);
  await take(800);
  expect(onStuck).not.toHaveBeenCalled();
  await take(16_001);
  expect(onStuck.mock.calls[0][0].rank).toBe(3);
});
