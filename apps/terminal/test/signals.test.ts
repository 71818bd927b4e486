import { afterEach, expect, test, vi } from "vitest";
import { watchStopSignals } from "../src/index.js";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("%s aborts, its echo does nothing, and a later one exits", (name, status) => {
  vi.useFakeTimers();
  const exit = vi.spyOn(process, "exit").mockImplementation(() => undefined);
  const listenersBefore = process.listeners(name);
  const onSignal = vi.fn();
  const watcher = watchStopSignals(onSignal);
  const send = process.listeners(name).at(-1);
  expect([watcher.signal.aborted, watcher.exitStatus()]).toEqual([false, undefined]);

  send();
  vi.advanceTimersByTime(1000);
  send();
  expect([watcher.signal.aborted, watcher.exitStatus()]).toEqual([true, status]);
  expect(onSignal.mock.calls).toEqual([[name]]);
  expect(exit).not.toHaveBeenCalled();

  vi.advanceTimersByTime(2000);
  send();
  expect(exit).toHaveBeenCalledWith(status);
  watcher.suspend();
  expect(process.listeners(name)).toEqual(listenersBefore);
});
