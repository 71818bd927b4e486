import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../src/worker/messages.js";
import { serveEngine } from "../src/worker/service.js";

test("an idle engine that is held starts on all its requests together", async () => {
  vi.useFakeTimers({ toFake: ["setImmediate"] });
  onTestFinished(() => void vi.useRealTimers());
  const [prompts, passes, listeners] = [[], [], []];
  const end = (side) => ({ post: (sent) => listeners[1 - side](sent), listen: (on) => void listeners.push(on) });
  const engine = {
    members: [],
    submit: (prompt) => (engine.busy = prompts.push(prompt) > 0),
    step: () => (engine.busy = !passes.push([...prompts])),
  };
  serveEngine(end(0), async () => engine);
  const remote = connect(end(1), {});
  await remote.load({});
  await remote.hold(true);
  for (const id of [1, 2]) {
    remote.generate(id, id, {});
    await vi.runAllTimersAsync();
  }
  await remote.hold(false);
  await vi.runAllTimersAsync();
  expect(passes).toEqual([[1, 2]]);
});

test("a prompt that is submitted as soon as it is encoded is in the very next slow pass", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "setImmediate"] });
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => void [vi.useRealTimers(), clock.mockRestore()]);
  const [prompts, passes, listeners] = [[], [], []];
  const end = (side) => ({ post: (sent) => listeners[1 - side](sent), listen: (on) => void listeners.push(on) });
  const step = () => {
    passes.push([...prompts]);
    now += 500;
    engine.busy = passes.length < 2;
    if (engine.busy) remote.encode("short", {}).then(() => setTimeout(remote.generate, 2, 2, "short", {}));
  };
  const engine = {
    members: [],
    memberOf: () => ({ encode: () => [1] }),
    submit: (prompt) => void prompts.push(prompt),
    step,
  };
  serveEngine(end(0), async () => engine);
  const remote = connect(end(1), {});
  await remote.load({});
  remote.generate(1, "long", {});
  await vi.runAllTimersAsync();
  expect(passes).toEqual([["long"], ["long", "short"]]);
});
