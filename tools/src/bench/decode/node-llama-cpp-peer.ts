// node-llama-cpp's prebuilt CPU binary in `pnpm bench decode`. It calls the addon itself, below the package's batching
// and bookkeeping. The arguments are the GGUF file, the thread count and the folder that the package is installed in.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import type { Ready, Replies } from "./protocol.js";
import type { RequestOf } from "./workload.js";

interface AddonModel {
  init(): Promise<boolean>;
}

interface AddonSampler {
  applyConfig(config: { temperature: number }): void;
}

interface AddonContext {
  init(): Promise<boolean>;
  initBatch(size: number): void;
  addToBatch(sequence: number, position: number, ids: Uint32Array, wantLogits: Uint32Array): Uint32Array;
  decodeBatch(): Promise<void>;
  sampleToken(logitsIndex: number, sampler: AddonSampler): Promise<number>;
  disposeSequence(sequence: number): void;
}

/** The package does not publish the addon's types, which is one reason why its version is pinned. */
interface Llama {
  readonly llamaCppRelease: { readonly release: string };
  readonly systemInfo: string;
  readonly _bindings: {
    readonly AddonModel: new (path: string, options: object) => AddonModel;
    readonly AddonContext: new (model: AddonModel, options: object) => AddonContext;
    readonly AddonSampler: new (model: AddonModel) => AddonSampler;
  };
}

interface NodeLlamaCpp {
  getLlama(options: object): Promise<Llama>;
  getModuleVersion(): Promise<string>;
}

interface PeerSettings {
  readonly contextSize: number;
  readonly microBatch: number;
  readonly flashAttention: boolean;
  readonly cacheType: keyof typeof GGML_TYPES;
  readonly mmap: boolean;
}

interface Session {
  readonly context: AddonContext;
  readonly greedy: AddonSampler;
  readonly microBatch: number;
}

type PeerRequest = RequestOf<"prefill" | "decode"> & { readonly settings: PeerSettings };

const GGML_TYPES = { f32: 0, f16: 1, bf16: 30 } as const;
const SEQUENCE = 0;

const [path = "", threads = "", installation = ""] = process.argv.slice(2);
const entry: string = createRequire(join(installation, "package.json")).resolve("node-llama-cpp");
const { getLlama, getModuleVersion } = (await import(pathToFileURL(entry).href)) as NodeLlamaCpp;
const llama: Llama = await getLlama({ gpu: false, build: "never", logLevel: "error" });
const addon: Llama["_bindings"] = llama._bindings;
const modelsByMmap = new Map<boolean, AddonModel>();
const sessionsBySettings = new Map<string, Session>();

async function loadModel(mmap: boolean): Promise<AddonModel> {
  const model = new addon.AddonModel(path, { addonExports: addon, gpuLayers: 0, useMmap: mmap });
  if (!(await model.init())) throw new Error(`node-llama-cpp cannot load ${path}.`);
  return model;
}

async function openSession(settings: PeerSettings): Promise<Session> {
  const { contextSize, microBatch, flashAttention, cacheType, mmap } = settings;
  const model = modelsByMmap.get(mmap) ?? (await loadModel(mmap));
  modelsByMmap.set(mmap, model);
  const context = new addon.AddonContext(model, {
    contextSize,
    flashAttention,
    batchSize: microBatch,
    sequences: 1,
    threads: Number(threads),
    kvCacheKeyType: GGML_TYPES[cacheType],
    kvCacheValueType: GGML_TYPES[cacheType],
  });
  if (!(await context.init())) throw new Error(`node-llama-cpp refuses ${JSON.stringify(settings)}.`);
  const greedy = new addon.AddonSampler(model);
  greedy.applyConfig({ temperature: 0 });
  return { context, greedy, microBatch };
}

/** Times nothing but `decodeBatch`, which is `llama_decode` on a worker thread. */
async function forward(session: Session, ids: readonly number[], position: number): Promise<Replies["prefill"]> {
  const { context, greedy, microBatch } = session;
  let seconds = 0;
  let logitsIndex = 0;
  for (let first = 0; first < ids.length; first += microBatch) {
    const batch = Uint32Array.from(ids.slice(first, first + microBatch));
    const wantLogits = Uint32Array.from(first + batch.length === ids.length ? [batch.length - 1] : []);
    context.initBatch(batch.length);
    [logitsIndex = 0] = context.addToBatch(SEQUENCE, position + first, batch, wantLogits);
    const start = performance.now();
    await context.decodeBatch();
    seconds += (performance.now() - start) / 1000;
  }
  return { seconds, topToken: await context.sampleToken(logitsIndex, greedy) };
}

async function answer(request: PeerRequest): Promise<Replies["prefill" | "decode"]> {
  const key = JSON.stringify(Object.entries(request.settings).sort());
  const session = sessionsBySettings.get(key) ?? (await openSession(request.settings));
  sessionsBySettings.set(key, session);
  session.context.disposeSequence(SEQUENCE);
  let last = await forward(session, request.ids, 0);
  if (request.kind === "prefill") return last;
  let seconds = 0;
  for (let step = 0; step < request.tokens; step++) {
    last = await forward(session, [last.topToken], request.ids.length + step);
    seconds += last.seconds;
  }
  return { seconds };
}

const features: string = llama.systemInfo.replaceAll(" = 1 |", "").trim();
const ready: Ready = { device: `${await getModuleVersion()}, llama.cpp ${llama.llamaCppRelease.release}, ${features}` };
console.log(JSON.stringify(ready));
for await (const line of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await answer(JSON.parse(line) as PeerRequest)));
