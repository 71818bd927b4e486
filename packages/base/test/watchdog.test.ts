import { expect, onTestFinished, test, vi } from "vitest";
import { Watchdog } from "../src/watchdog.js";

test("a silence is noticed at its limit, and not before", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const alarm = vi.fn();
  const watchdog = new Watchdog(10, alarm, 60);
  for (const milliseconds of [59_000, 9000, 9000]) {
    vi.advanceTimersByTime(milliseconds);
    watchdog.feed();
  }
  expect(alarm).not.toHaveBeenCalled();
  vi.advanceTimersByTime(10_000);
  expect(alarm).toHaveBeenCalledOnce();
});

test("time in which the watcher itself did not run, as on a suspended machine, is no silence", async () => {
  const alarm = vi.fn();
  const watchdog = new Watchdog(0.05, alarm);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  await new Promise((resolve) => setTimeout(resolve, 1));
  watchdog.stop();
  expect(alarm).not.toHaveBeenCalled();
});
