import { openBackend } from "@offramp/kernels";
import { loadPackedModel } from "@offramp/models";
import { vi } from "vitest";
import { Engine } from "../src/engine.js";
import { engineSchema, requestSchema } from "../src/settings.js";
import { byteModel } from "./byte-model.js";

/** In place of timings, which would differ from run to run. */
export const fixedCosts = (row, exit) => ({
  pass: { of: (rows) => 1 + row * (rows - 1), ofNextRow: () => row, observe() {} },
  ofExit: () => exit,
  lookup: 0,
  observeDrafting() {},
});

/** Makes every draft worth trying. */
const FREE = fixedCosts(0, { layers: 0, head: 0 });

const backends = {};

/** The models share a backend. Each has its own view of it, for a test to change. */
export async function load({ backend, ...packing } = {}, sizes = {}, edit = undefined, layout = undefined) {
  backends[backend] ??= openBackend({ threads: 1, backend });
  return loadPackedModel(await byteModel(sizes, edit, layout), Object.create(await backends[backend]), packing);
}

/** With a cache of `blocks` blocks. */
export const engineOf = (loaded, { blocks = 100, costs = FREE, ...settings } = {}) =>
  new Engine(
    loaded,
    engineSchema.parse({
      ...settings,
      kvMemory: blocks * (loaded.model.cacheBlockBytes.full + loaded.model.cacheBlockBytes.windowed || 1),
    }),
    costs,
  );

export function submit(engine, prompt, { member, ...settings } = {}) {
  const result = { tokens: [] };
  const asked = { ...requestSchema.parse({ seed: 1, ignoreEos: true, ...settings }), member };
  const cancel = engine.submit(prompt, asked, {
    tokens: (tokens) => result.tokens.push(...tokens),
    finish: (ending) => Object.assign(result, ending),
    fail: (error) => Object.assign(result, { error }),
  });
  return Object.defineProperty(result, "cancel", { value: cancel });
}

export function run(engine, ...requests) {
  const results = requests.map((request) => submit(engine, ...request));
  for (let steps = 0; engine.busy; steps++) {
    if (steps > 5000) throw new Error("the engine makes no progress");
    engine.step();
  }
  return results;
}

export const promptOf = (story, length) =>
  Array.from({ length }, (_, at) => 1 + ((at * at + (at > 35 ? story : 0) * 31) % 250));
export const withoutStats = ({ stats: _, ...result }) => result;

/** A spy on one call of every decoder that the model opens from now on. */
export function spyOnDecoders({ model }, name) {
  const [spy, open] = [vi.fn(), model.openDecoder.bind(model)];
  model.openDecoder = (blocks) => {
    const decoder = open(blocks);
    const watched = (...args) => {
      spy(...args);
      return decoder[name](...args);
    };
    return { ...decoder, [name]: watched };
  };
  return spy;
}

/** The rows of each segment, for each pass of the engines that are made from now on. */
export function watchPasses(loaded) {
  const { mock } = spyOnDecoders(loaded, "advance");
  return () => mock.calls.splice(0).map(([segments]) => segments.map(({ rows }) => rows));
}

/** The layers add little and all norms are alike, so the exits often agree with the full model, and often do not. */
export function similarHeads(name, values) {
  if (/\.(output|down|lens)\.(weight|bias)/.test(name)) values.set(values.map((value) => value / 25));
  if (/^(exits\.\d\.|drafter\.(state\.)?)?norm\./.test(name)) values.fill(name.endsWith("weight") ? 2 : 0);
  if (name === "exits.2.norm.weight") values.fill(2.5);
  if (name === "drafter.state.weight") values.set(values.map((_, at) => (at % 25 === 0 ? 1 : 0)));
  if (name === "drafter.previous.weight") values.set(values.map((value) => value / 8));
}
