import childProcess from "node:child_process";
import { once } from "node:events";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { invoke } from "../../terminal/test/harness.js";
import { serveCommand } from "../src/command.js";
import { startServer } from "../src/server.js";
import { serveSettingsSchema } from "../src/settings.js";
import { clientsOf, collect, rawPost, serve, testModel } from "./harness.js";

const folder = await testModel({ maxPositions: 1_000_000 });
/** It would take minutes. */
const ENDLESS = { prompt: "a", max_tokens: 300_000, ignore_eos: true };
const SHORT = { prompt: "a", max_tokens: 5, seed: 1 };

const forks = vi.spyOn(childProcess, "fork");
syncBuiltinESMExports();
const narrow = await serve(folder, { drainSeconds: 0, maxSequences: 1, maxQueue: 1 });
const usual = await serve(folder, { drainSeconds: 0, limits: { tokens: 400_000 } });
const engineOfUsual = forks.mock.results.at(-1).value;
afterAll(() => Promise.all([narrow.close(), usual.close()]));

beforeEach(async () => {
  for (const server of [narrow, usual]) {
    await server.until("running_sequences", 0);
    server.site.metrics.registry.resetMetrics();
  }
});

function start(server, body) {
  const controller = new AbortController();
  const status = server
    .send("POST", "/v1/completions", body, { signal: controller.signal })
    .then(async (response) => (await response.arrayBuffer()) && response.status);
  return { status: status.catch(() => "left"), leave: () => controller.abort() };
}

test.each([true, false])(
  "the queue is bounded, and a client that leaves frees its place; stream: %s",
  async (stream) => {
    const server = narrow;
    const running = start(server, { ...ENDLESS, stream });
    await server.until("running_sequences", 1);
    const queued = start(server, { ...ENDLESS, stream });
    await server.until("queue_length", 1);
    const refused = await server.send("POST", "/v1/completions", SHORT);
    expect([refused.status, refused.headers.get("retry-after"), (await refused.json()).error.code]).toEqual([
      429,
      "1",
      "queue_full",
    ]);

    queued.leave();
    await server.until("queue_length", 0);
    const next = start(server, SHORT);
    await server.until("queue_length", 1);
    running.leave();
    expect(await next.status).toBe(200);
    await server.until('requests_total{route="/v1/completions",status="499"}', 2);
    // Too large for the queue, but the server is idle.
    expect(await start(server, { ...SHORT, n: 3 }).status).toBe(200);
  },
);

test("requests that share a connection all end with it", async () => {
  const server = usual;
  const socket = await server.raw(rawPost(ENDLESS).repeat(3));
  await server.until("running_sequences", 3);
  socket.destroy();
  await server.until("running_sequences", 0);
});

test("a client that stops reading or sending is cut off, but not one that waits", async () => {
  const server = await serve(folder, { drainSeconds: 0, maxSequences: 8, limits: { stallSeconds: 1, tokens: 1e7 } });
  onTestFinished(() => server.close());
  const unfinished = [rawPost(SHORT).slice(0, -1), "POST /v1/comp"];
  const cutOff = Promise.all(unfinished.map(async (sent) => once((await server.raw(sent)).resume(), "close")));
  const unread = await server.raw(rawPost({ ...ENDLESS, max_tokens: 100_000, n: 8, logprobs: 20, stream: true }));
  await server.until("running_sequences", 8);
  expect(await start(server, SHORT).status).toBe(200);
  await server.until("running_sequences", 0);
  unread.destroy();
  await cutOff;
});

test("/health answers during a long prefill, and the tokens of a request are limited", async () => {
  const server = usual;
  const long = start(server, { prompt: "a b ".repeat(75_000), max_tokens: 1 });
  await server.until("running_sequences", 1);
  expect((await server.send("GET", "/health")).status).toBe(200);
  expect(await server.metric("time_to_first_token_seconds_count")).toBe(0);
  long.leave();
  expect(await start(server, { ...ENDLESS, max_tokens: 200_000, n: 2 }).status).toBe(400);
});

test("if the engine dies, open requests fail clearly and it restarts", async () => {
  const server = usual;
  const before = await server.openai.completions.create(SHORT);
  const failures = [
    server.openai.completions.create(ENDLESS),
    collect(server.openai.completions.create({ ...ENDLESS, stream: true })),
  ].map((reply) => reply.catch((error) => error));
  const endless = { input: "a", max_output_tokens: ENDLESS.max_tokens, ignore_eos: true, stream: true };
  const responses = await server.send("POST", "/v1/responses", endless);
  await server.until("running_sequences", 3);
  engineOfUsual.kill("SIGKILL");
  expect((await responses.text()).trim().split("\n\n").slice(-2)).toEqual([
    expect.stringMatching(/^event: error\n.*"error":\{.*"restarting"/),
    expect.stringMatching(/^event: response.failed\n.*"status":"failed"/),
  ]);
  expect(await Promise.all(failures)).toMatchObject([{ status: 503, code: "restarting" }, { code: "restarting" }]);
  await expect.poll(async () => (await server.send("GET", "/health")).status, { timeout: 30_000 }).toBe(200);
  expect((await server.openai.completions.create(SHORT)).choices[0].text).toBe(before.choices[0].text);
  expect(await server.metric("engine_restarts")).toBe(1);
  expect(server.logs).toContainEqual(expect.objectContaining({ cause: "its process ended with SIGKILL" }));
});

test("it answers 503 while it loads", async () => {
  const server = await startServer(serveSettingsSchema.parse({ model: folder, port: 0, threads: 1 }), () => {});
  onTestFinished(() => server.close());
  const { send } = clientsOf(server.url);
  const [health, reply] = await Promise.all([send("GET", "/health"), send("POST", "/v1/completions", SHORT)]);
  expect([health.status, await health.json(), reply.status]).toEqual([503, { status: "loading" }, 503]);
  await server.ready;
  expect((await send("GET", "/health")).status).toBe(200);
});

test("metrics count what the replies say", async () => {
  const server = usual;
  const ask = async (exit) =>
    (await server.openai.completions.create({ ...SHORT, max_tokens: 80, exit })).choices[0].exit;
  const [{ drafted, accepted }, { tokens }] = [await ask(), await ask({ mode: "early-exit" })];
  const expected = {
    generated_tokens_total: 160,
    'generated_tokens_total{source="early",exit="1"}': tokens.filter(({ exit }) => exit === 1).length,
    ...{ prompt_tokens_total: 2, time_to_first_token_seconds_count: 2, tokens_per_second_count: 2 },
    ...{ drafted_tokens_total: drafted, draft_acceptance_ratio: accepted / Math.max(1, drafted) },
  };
  for (const [name, value] of Object.entries(expected)) expect(await server.metric(name), name).toBe(value);
});

function runCommand(flags, env = {}) {
  const program = join(import.meta.dirname, "..", "bin", "offramp-serve.js");
  const child = childProcess.spawn(process.execPath, [program, ...flags, "--threads", "1"], {
    env: { ...process.env, ...env },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  return { child, ended: once(child, "close").then(([status]) => ({ status, stderr })) };
}

test("SIGTERM lets open requests finish, until a deadline, and the log is JSON", async () => {
  const { child, ended } = runCommand(
    [folder, "--port", "0", "--json", "--max-sequences", "1", "--set", "drainSeconds=2"],
    { OFFRAMP_API_KEY: "k" },
  );
  const server = clientsOf(JSON.parse(await once(child.stdout, "data")).url, "k");
  expect((await clientsOf(server.url).send("GET", "/v1/models")).status).toBe(401);
  const requests = [];
  for (const body of [ENDLESS, SHORT, ENDLESS]) {
    requests.push(start(server, body));
    await server.until("running_sequences", 1);
    await server.until("queue_length", requests.length - 1);
  }
  child.kill("SIGTERM");
  await expect.poll(async () => (await server.send("GET", "/health")).json()).toEqual({ status: "draining" });
  expect(await start(server, SHORT).status).toBe(503);
  requests[0].leave();
  expect(await Promise.all(requests.map(({ status }) => status))).toEqual(["left", 200, 503]);
  const { status, stderr } = await ended;
  expect(status).toBe(0);
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).message),
  ).toContain("Ready");
});

test("a model that cannot load, defaults that it cannot run, and a port in use each end it with a message", async () => {
  const { port } = new URL(usual.url);
  for (const [flags, message] of [
    [[join(folder, "missing"), "--port", "0"], /does not exist/],
    [
      [folder, "--port", "0", "--exits", "none", "--mode", "early-exit"],
      /--mode early-exit needs an exit.* give --exits/,
    ],
    [[folder, "--port", port], /port is in use/],
  ]) {
    expect(await invoke([...flags, "--threads", "1"], serveCommand)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  }
});
