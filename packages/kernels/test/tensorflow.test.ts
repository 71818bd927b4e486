import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import type { Backend } from "../src/backend.js";
import { randomKey } from "../src/random.js";
import { openReferenceBackend } from "../src/reference/backend.js";
import type { Tensor } from "../src/tensor.js";
import { placementVariables } from "../src/tensorflow/environment.js";
import { hasBfloat16MatMul } from "../src/tensorflow/primitives.js";
import { type NodeBackend, TFJS_NAME } from "../src/tensorflow/raw-ops.js";
import { buildTensorflowBinding, tensorflowStatus } from "../src/tensorflow/setup.js";
import { type BackendUnderTest, backendsUnderTest } from "./backends.js";
import { Fixture, relativeError } from "./op-fixture.js";

const packageRoot = fileURLToPath(new URL("..", import.meta.url));
const tensorflow = backendsUnderTest.find(({ name }) => name === "tensorflow") as BackendUnderTest;

/** TensorFlow starts once in a process, so each start-up test has its own, which runs the built package. */
function runInNode(script: string, { root = packageRoot, env = {} } = {}) {
  const prelude = `
    const { openTensorflowBackend } = await import("./dist/tensorflow/backend.js");
    const { buildTensorflowBinding, tensorflowStatus } = await import("./dist/tensorflow/setup.js");
    const open = (options) => openTensorflowBackend({ precision: "fp32", device: "auto", ...options });
    const failure = (promise) => promise.then(() => "no error", (error) => error.name + ": " + error.message);
    const report = (value) => console.log(JSON.stringify(value));`;
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", prelude + script], {
    cwd: root,
    env: { ...process.env, ...env },
    encoding: "utf8",
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  return JSON.parse(stdout);
}

function write(path: string, text: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** A copy of the built package, beside a stand-in for TensorFlow's package that holds only `files`. */
function installBeside(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), "offramp-tensorflow-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const name of ["dist", "package.json"]) cpSync(join(packageRoot, name), join(root, name), { recursive: true });
  for (const scope of ["@offramp", "@tensorflow"]) mkdirSync(join(root, "node_modules", scope), { recursive: true });
  for (const name of ["@offramp/base", "@tensorflow/tfjs-core", "@tensorflow/tfjs-backend-cpu", "node-api-headers"]) {
    symlinkSync(join(packageRoot, "node_modules", name), join(root, "node_modules", name));
  }
  const peer = join(root, "node_modules/@tensorflow/tfjs-node-gpu");
  for (const [name, text] of Object.entries(files)) write(join(peer, name), text);
  // pnpm's launchers point NODE_PATH at every package of the workspace.
  return { root, peer, env: { NODE_PATH: "" } };
}

describe("without a working TensorFlow", () => {
  const binding = "lib/napi-v8/tfjs_binding.node";
  const withBinding = { "package.json": "{}", "index.js": `require("./${binding}")`, [binding]: "not a library" };

  it.each([
    ["package is missing", {}, /npm install @tensorflow\/tfjs-node-gpu/],
    ["binding is missing", { "package.json": "{}" }, /without its binding.*offramp setup-tensorflow/],
    ["binding does not load", withBinding, /could not be loaded.*offramp setup-tensorflow/],
  ])("says what to do when the %s", (_, files, remedy) => {
    const [error, status] = runInNode(
      "report([await failure(open()), await tensorflowStatus()])",
      installBeside(files),
    );
    expect(error).toMatch(/^InputError/);
    expect(error).toMatch(remedy);
    expect(status).toEqual({ available: false, detail: expect.stringMatching(remedy) });
  });

  it("refuses a folder that holds no libtensorflow", async () => {
    await expect(buildTensorflowBinding({ libtensorflow: packageRoot })).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringMatching(/libtensorflow\.\w+ does not exist/),
    });
  });

  it("keeps the old binding when a new one does not load", () => {
    const source =
      "napi_value Init(napi_env, napi_value exports) { TF_Version(); return exports; }\nNAPI_MODULE(m, Init)";
    const installed = installBeside({ ...withBinding, "binding/binding.cc": source });
    for (const name of ["libtensorflow.so", "libtensorflow.dylib"]) write(join(installed.root, "tf/lib", name), "");
    write(join(installed.root, "tf/include/tensorflow/c/c_api.h"), "const char* TF_Version();");
    write(join(installed.root, "tf/include/tensorflow/c/eager/c_api.h"), "");

    const error = runInNode('report(await failure(buildTensorflowBinding({ libtensorflow: "tf" })))', installed);
    expect(error).toMatch(/^InputError.*could not be loaded.*tf\/lib\/libtensorflow/);
    expect(readFileSync(join(installed.peer, binding), "utf8")).toBe("not a library");
    expect(readdirSync(dirname(join(installed.peer, binding)))).toEqual(["tfjs_binding.node"]);
  });
});

describe("choices for a GPU", () => {
  it("shows TensorFlow one GPU, or none for the device cpu", () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("CUDA_VISIBLE_DEVICES", "2,3");
    expect(placementVariables({ device: "cuda" })).toEqual({ CUDA_VISIBLE_DEVICES: "2" });
    expect(placementVariables({ device: "cpu" })).toEqual({ CUDA_VISIBLE_DEVICES: "-1" });
  });

  it.each([
    [undefined, ["0", "1", "2"]],
    ["4,6", ["4", "6", "-1"]],
    ["5", ["5", "5", "5"]],
  ])("with the GPUs %s in view, local ranks take %j", (visible, expected) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("CUDA_VISIBLE_DEVICES", visible);
    expect(
      [0, 1, 2].map((localRank) => placementVariables({ device: "cuda", localRank }).CUDA_VISIBLE_DEVICES),
    ).toEqual(expected);
  });

  it("multiplies in bf16 only where there is a kernel for it", () => {
    expect(hasBfloat16MatMul("2.9.1", true)).toBe(false);
    expect(hasBfloat16MatMul("2.9.1", false)).toBe(true);
    expect(hasBfloat16MatMul("2.19.1", true)).toBe(true);
  });
});

/** Returns a function that takes one training step of a one-block model, and gives its mean loss. */
function tinyTrainer(ops: Backend) {
  const f = new Fixture(ops);
  const weight = (shape: number[]) => {
    const value = f.state("value", shape, { deviation: 0.3 });
    return { value, gradient: ops.variable(shape), mean: ops.variable(shape), variance: ops.variable(shape) };
  };
  const [table, gain, projection, mixer] = [weight([11, 8]), weight([8]), weight([16, 8]), weight([8, 8])];
  const norm = { kind: "rms", epsilon: 1e-5, gain } as const;
  const ids = f.ids(12, 11);
  const targets = ids.map((id) => (id + 1) % 11);
  const rates = { learningRate: 0.03, weightDecay: 0.01, gradientScale: 1 };
  let step = 0;

  return () => {
    step++;
    const alive: Tensor[] = [];
    const hold = (tensor: Tensor) => alive[alive.push(tensor) - 1];
    const dropout = { rate: 0.1, key: randomKey(1, step), firstRow: 0 };
    const heads = { heads: 2, kvHeads: 1, headSize: 4, sequenceLength: 6, dropout };

    const embedded = hold(ops.embedding(table, ids));
    const normed = hold(ops.norm(embedded, norm));
    const qkv = hold(ops.linear(normed, { weight: projection }));
    const attended = ops.attention(qkv, heads);
    const hidden = hold(ops.linear(hold(attended.output), { weight: mixer }, embedded));
    const loss = ops.crossEntropy(hidden, table, targets, { scale: 1 / 12, temperature: 1, weightByConfidence: false });

    let gradient = hold(ops.linearBackward(loss.inputGradient, attended.output, { weight: mixer }));
    gradient = hold(ops.attentionBackward(gradient, qkv, attended, heads));
    gradient = hold(ops.linearBackward(gradient, normed, { weight: projection }));
    ops.embeddingBackward(hold(ops.normBackward(gradient, embedded, norm, loss.inputGradient)), table, ids);
    ops.adamw([table, gain, projection], { ...rates, step, beta1: 0.9, beta2: 0.95, epsilon: 1e-8 });
    ops.muon([{ ...mixer, momentum: mixer.mean, rowBlocks: [8] }], { ...rates, momentum: 0.9 });

    const total = ops.read(hold(loss.losses)).reduce((sum, value) => sum + value);
    for (const tensor of alive) tensor.dispose();
    return total / 12;
  };
}

describe.skipIf(tensorflow.skip)("with TensorFlow", () => {
  // The trainer's pretrain.test.ts has a run in bf16.
  it.each([["fp32", 1e-4], ...(ALL_CASES ? [["bf16", 2e-2]] : [])])(
    "trains in %s as the reference does, turn by turn in one process",
    async (precision, tolerance) => {
      const steps = [await tensorflow.open(precision), openReferenceBackend(precision)].map(tinyTrainer);
      const losses = Array.from({ length: ALL_CASES ? 30 : 10 }, () => steps.map((step) => step()));
      const [actual, expected] = [0, 1].map((index) => losses.map((pair) => pair[index]));
      expect(actual.at(-1)).toBeLessThan(actual[0] / (ALL_CASES ? 4 : 1));
      expect(relativeError(actual, expected)).toBeLessThan(tolerance);
    },
  );

  it(`keeps its tensors ${ALL_CASES ? "and resident memory " : ""}level`, async () => {
    const step = tinyTrainer(await tensorflow.open("bf16"));
    const { binding } = tf.findBackend(TFJS_NAME) as unknown as NodeBackend;
    const usageAfter = (steps: number) => {
      for (let index = 0; index < steps; index++) step();
      // The JavaScript heap grows and shrinks as it likes, and is not what leaks.
      const { rss, heapTotal } = process.memoryUsage();
      return { counts: [tf.memory().numTensors, binding.getNumOfTensors()], bytes: rss - heapTotal };
    };
    const [warm, later] = (ALL_CASES ? [150, 300] : [3, 10]).map(usageAfter);
    expect(later.counts).toEqual(warm.counts);
    // A leak that neither count sees takes hundreds of steps to show.
    if (ALL_CASES) expect(later.bytes - warm.bytes).toBeLessThan(16 * 2 ** 20);
  });

  it("reads only a few numbers back from the device in a step of decoding", async () => {
    const ops = await tensorflow.open("fp32");
    const [f, heads] = [new Fixture(ops), { heads: 1, kvHeads: 1, headSize: 4 }];
    const [expand, output] = [12, 500].map((outputs) => {
      const matrix = ops.matrix({ type: "fp32", outputs, inputs: 4 });
      matrix.setRows(0, f.numbers([outputs, 4]));
      return matrix;
    });
    const [node, reads] = [tf.findBackend(TFJS_NAME), []];
    const readSync = node.readSync.bind(node);
    const spy = vi.spyOn(node, "readSync").mockImplementation((id) => {
      // TensorFlow.js also looks at indices that it has yet to upload.
      if (!node.tensorMap.get(id).values) reads.push(readSync(id).length);
      return readSync(id);
    });
    onTestFinished(() => spy.mockRestore());

    const embedded = output.lookUp(Int32Array.of(1, 2, 3));
    const state = ops.stackRows([{ tensor: embedded, row: 2 }, undefined], 4);
    const cache = ops.cache(heads, 1, "fp32");
    const { attend } = ops.planAttention([{ rows: 2, start: 0, blocks: [0] }]);
    const attended = attend(expand.project(state, {}), cache, { heads }, f.consumed([2, 4]));
    cache.copy(1, 0);
    const change = { biases: [[1, 2]], repetitionPenalty: 1.2, penalties: [[2, 1]], banned: [3] } as const;
    const sampling = { change, temperature: 1, topK: 40, topP: 1, minP: 0, key: randomKey(1), position: 0 };
    const [, logits] = ops.logits(output.project(attended, {}), [{}, { sampling, topCount: 3 }], { candidates: 400 });
    expect(reads).toEqual([]);

    logits.draws();
    logits.logSumExp();
    logits.top();
    expect(reads).toEqual([1, 1, 1, 2, 3, 3]);
  });

  it("refuses the reference backend's tensors", async () => {
    const ops = await tensorflow.open("fp32");
    expect(() => ops.read(openReferenceBackend("fp32").variable([1]))).toThrow(/another backend/);
  });

  it("reports the device that it then uses", async () => {
    const { device } = await tensorflow.open("fp32");
    expect(device).toMatch(/^(CPU|GPU \S+) \(TensorFlow \d+\.\d+/);
    expect(await tensorflowStatus()).toEqual({ available: true, detail: device });
  });

  it.skipIf(process.platform !== "linux")("starts in silence, with the threads asked for, and keeps them", () => {
    const start = (threads: number) =>
      runInNode(`
      const { readdirSync } = await import("node:fs");
      const ops = await open({ device: "cpu", threads: ${threads} });
      const value = ops.variable([256, 256]);
      ops.linear(value, { weight: { value } });
      report({
        device: ops.device,
        onHost: ops.onHost,
        threadsInProcess: readdirSync("/proc/self/task").length,
        leftInEnvironment: process.env.TF_NUM_INTRAOP_THREADS,
        otherThreads: await failure(open({ threads: 2 })),
        otherDevice: await failure(open({ device: "cuda" })),
        noThreads: await failure(open({ threads: 0 })),
      });`);
    expect(start(5)).toEqual({
      device: expect.stringMatching(/^CPU \(TensorFlow .*, 5 threads\)$/),
      onHost: true,
      threadsInProcess: start(3).threadsInProcess + 2,
      otherThreads: expect.stringMatching(/^InputError.*already started on the CPU with 5 threads/),
      otherDevice: expect.stringMatching(/^InputError.*already started on the CPU/),
      noThreads: expect.stringMatching(/^InputError.*positive whole number/),
    });
  });

  it("refuses cuda without a GPU", () => {
    const error = runInNode('report(await failure(open({ device: "cuda" })))', { env: { CUDA_VISIBLE_DEVICES: "-1" } });
    expect(error).toMatch(/^InputError.*can use no GPU/);
  });

  it("refuses a worker thread", () => {
    const error = runInNode(`
      const { Worker } = await import("node:worker_threads");
      const code = 'import("./dist/tensorflow/backend.js").then((m) => m.openTensorflowBackend({ device: "cpu" }))';
      new Worker(code, { eval: true, execArgv: [] }).on("error", (error) => report(error.message));`);
    expect(error).toMatch(/cannot run in a worker thread/);
  });
});
