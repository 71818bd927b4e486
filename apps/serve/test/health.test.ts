import childProcess from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";
import { invoke } from "../../terminal/test/harness.js";
import { serveCommand } from "../src/command.js";
import { Supervisor } from "../src/supervisor.js";
import { serve, testModel } from "./harness.js";

const folder = await testModel({ maxPositions: 1_000_000 });
const SHORT = { prompt: "a", max_tokens: 5, seed: 1 };
const forks = vi.spyOn(childProcess, "fork");
syncBuiltinESMExports();
const child = () => forks.mock.results.at(-1).value;

async function serveForTest(model, settings) {
  const server = await serve(model, { drainSeconds: 0, ...settings });
  onTestFinished(() => server.close());
  const health = async () => {
    const response = await server.send("GET", "/health");
    return `${response.status} ${(await response.json()).status}`;
  };
  return { ...server, health, becomes: (wanted) => expect.poll(health, { timeout: 30_000 }).toBe(wanted) };
}

test.skipIf(process.platform === "win32")("a stopped child is named and restarted, and its requests fail", async () => {
  const server = await serveForTest(folder, { limits: { silenceSeconds: 2 } });
  const before = await server.openai.completions.create(SHORT);
  const { pid } = child();
  child().kill("SIGSTOP");
  await expect(server.openai.completions.create(SHORT)).rejects.toMatchObject({ status: 503, code: "restarting" });
  expect(await server.health()).toBe("503 restarting");
  await server.becomes("200 ok");
  expect((await server.openai.completions.create(SHORT)).choices[0].text).toBe(before.choices[0].text);
  expect(server.logs).toContainEqual(expect.objectContaining({ cause: `its process, ${pid}, has not run for 2 s` }));
});

test("an engine that answers is left alone, and one that stops answering is restarted", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  let resolve = () => {};
  const stopped = new Promise((done) => (resolve = done));
  const check = vi.fn(async () => {});
  const engine = { stopped, dispose: async () => resolve(new Error("Disposed.")) };
  const load = vi.fn().mockResolvedValueOnce({ engine, ping: check }).mockRejectedValue(new Error("No."));
  const log = vi.fn();
  const supervisor = new Supervisor(load, log, 300);
  await supervisor.start();
  await vi.advanceTimersByTimeAsync(1000_000);
  check.mockReturnValue(new Promise(() => {}));
  await vi.advanceTimersByTimeAsync(240_000);
  expect(supervisor.health).toBe("ok");
  await vi.advanceTimersByTimeAsync(60_000);
  expect(supervisor.health).toBe("restarting");
  expect(log.mock.calls[0][2].cause).toMatch(/not finished a pass in 300 s/);
  await supervisor.stop();
});

test("a restart never serves other weights: the command ends instead", async () => {
  const [own, other] = [await byteModel(), await byteModel({}, (_, values) => values.reverse())];
  const started = vi.spyOn(Supervisor.prototype, "start");
  const ended = invoke([own, "--port", "0", "--threads", "1"], serveCommand);
  const supervisor = () => started.mock.contexts[0];
  const isUp = (restarts) =>
    expect.poll(() => [supervisor()?.health, supervisor()?.restarts], { timeout: 30_000 }).toEqual(["ok", restarts]);
  await isUp(0);
  writeFileSync(join(own, "notes.json"), "{}");
  child().kill("SIGKILL");
  await isUp(1);
  cpSync(join(other, "model.safetensors"), join(own, "model.safetensors"));
  child().kill("SIGKILL");
  expect(await ended).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/have changed since the server started/),
  });
});

test("finite weights that overflow keep the server from starting or, on some prompts, from being healthy", async () => {
  const overflowing = await byteModel({}, (name, values) => name === "norm.weight" && values.fill(3e38));
  const flags = [overflowing, "--port", "0", "--threads", "1"];
  expect(await invoke(flags, serveCommand)).toMatchObject({ status: 2, stderr: expect.stringMatching(/not a number/) });

  const edit = (name, values) => /position/.test(name) && values.fill(3e38, 24 * 8);
  const server = await serveForTest(await byteModel({ arch: "gpt2" }, edit));
  expect((await server.send("POST", "/v1/completions", { prompt: "a long prompt" })).status).toBe(500);
  expect(await server.health()).toBe("503 damaged");
  await server.openai.completions.create({ ...SHORT, ignore_eos: true });
  expect(await server.health()).toBe("200 ok");
});
