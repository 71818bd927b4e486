import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend } from "@offramp/kernels";
import { identifyBase, loadPackedModel, loadSharedBase, locateModel, openFrozen, saveExits } from "@offramp/models";
import { expect, test } from "vitest";
import { randomAdapter } from "../../models/test/adapter/random-adapter.js";
import { choiceSchema } from "../src/choice-settings.js";
import { loadGenerators } from "../src/generator.js";
import { requestSchema } from "../src/settings.js";
import { byteModel, byteTokenizer } from "./byte-model.js";
import { engineOf, promptOf, run, similarHeads, submit, watchPasses } from "./engine-harness.js";

const ops = await openBackend({ threads: 1 });
const LAYOUT = { layers: [1], head: "adapter", tied: true, norm: true, drafter: { layer: 0, attention: true, ffn: 8 } };
const vocabularyFrom = (first) => Array.from({ length: 150 }, (_, at) => first + at);

/** A base with exits, an adapter with other exits at the same depths, and one that changes only some matrices. */
async function family() {
  const base = await byteModel({}, similarHeads, { ...LAYOUT, vocabulary: vocabularyFrom(0) });
  const adapters = [
    await randomAdapter(base, 1),
    await randomAdapter(base, 2, { rank: 3, matrices: ["v_proj", "gate_proj"] }),
  ];
  const { config, close } = await openFrozen(base);
  await close();
  const exits = new EarlyExitModel(config, { ...LAYOUT, vocabulary: vocabularyFrom(100) });
  for (const parameter of exits.exitParameters) parameter.initialise(ops, 1);
  await saveExits(adapters[0], ops, exits, await identifyBase(adapters[0], adapters[0]));
  return Promise.all([base, ...adapters].map((folder) => locateModel(folder)));
}

const sharing = (folders, weightType) =>
  loadSharedBase(
    folders.map((folder) => ({ folder })),
    ops,
    { weightType },
  );
const replyOf = ({ tokens, error }) => error ?? tokens.map(({ id, logprob }) => [id, logprob]);
const PROMPT = promptOf(0, 40);

test("each model's reply is its own to the bit, alone or in a mixed batch, in every mode", async () => {
  const folders = await family();
  const shared = await sharing(folders, "int4");
  const passes = watchPasses(shared);
  const inMode = (settings, members) => members.map((member) => [PROMPT, { member, maxTokens: 8, ...settings }]);
  const [full, early] = [inMode({ mode: "full" }, [2, 0, 1, 2]), inMode({ threshold: 0.02 }, [1, 0])];
  const alone = [...full, ...early].map((request) => run(engineOf(shared), request)[0]);
  expect(new Set(alone.slice(0, 3).map((reply) => `${replyOf(reply)}`)).size).toBe(3);
  expect(alone.at(-1).tokens.map(({ source }) => source)).toContain("early");

  const engine = engineOf(shared, { prefillChunk: 400 });
  passes();
  const mixed = run(engine, ...full, ...early, ...inMode({ mode: "speculative" }, [2, 0, 1, 2]));
  expect(Math.max(...passes().map(({ length }) => length))).toBe(mixed.length);
  expect(mixed.map(replyOf)).toEqual([...alone, ...alone.slice(0, 4)].map(replyOf));
  expect(mixed.at(-2).stats.drafted).toBeGreaterThan(0);

  const unshared = engineOf(await loadPackedModel(folders[0], ops, { weightType: "int4" }));
  expect(run(unshared, ...inMode({ mode: "full" }, [0]), ...inMode({ threshold: 0.02 }, [0])).map(replyOf)).toEqual(
    [alone[1], alone.at(-1)].map(replyOf),
  );
});

test("an adapter's exits and choices are those that it has when merged, and its prefixes and places are its own", async () => {
  const folders = await family();
  const engine = engineOf(await sharing(folders, "fp32"), { maxSequences: 1 });
  const merged = engineOf(await loadPackedModel(folders[1], ops, { weightType: "fp32" }));
  const ask = (of, member) => {
    const chosen = {};
    const asked = { ...choiceSchema.parse({ choices: ["yes", "no", "not yet"] }), member };
    of.choose("Is it?", asked, { finish: ({ probabilities }) => Object.assign(chosen, probabilities) });
    const [{ tokens }] = run(of, ["Once", { member, threshold: 0, maxTokens: 4 }]);
    return [...Object.values(chosen).map(Math.log), ...tokens.map(({ logprob }) => logprob)];
  };
  expect(ask(engine, 1)).toEqual(ask(merged, 0).map((value) => expect.closeTo(value, 3)));

  const reused = (member) => run(engine, [PROMPT, { member, mode: "full", maxTokens: 1 }])[0].stats.reusedTokens;
  expect([0, 1, 2, 1].map(reused)).toEqual([0, 0, 0, 32]);

  const queued = [1, 1, 2].map((member) => submit(engine, "a", { member, maxTokens: 1 }));
  engine.step();
  expect(queued.map(({ finishReason }) => finishReason)).toEqual(["length", undefined, "length"]);
});

test("an adapter may write a token that only its tokenizer has, and stops at its own end token", async () => {
  const base = await byteModel();
  const [adapter, added] = [await randomAdapter(base), byteTokenizer.vocabSize];
  cpSync(join(base, "tokenizer_config.json"), join(adapter, "tokenizer_config.json"));
  const json = JSON.parse(readFileSync(join(base, "tokenizer.json"), "utf8"));
  json.added_tokens.push({ ...json.added_tokens[0], id: added, content: "<|over|>" });
  writeFileSync(join(adapter, "tokenizer.json"), JSON.stringify(json));
  writeFileSync(join(adapter, "generation_config.json"), JSON.stringify({ eos_token_id: added }));
  const engine = engineOf(await sharing([base, await locateModel(adapter)]));
  const biased = { member: 1, ignoreEos: false, logitBias: { [added]: 100 } };
  const [plain, ended] = run(engine, ["a", { temperature: 100, maxTokens: 40 }], ["a", biased]);
  expect(Math.max(...plain.tokens.map(({ id }) => id))).toBeLessThan(added);
  expect(ended).toMatchObject({ finishReason: "stop", endToken: { id: added } });
});

test("two bases, or several ranks, are refused, and no caller can name another member", async () => {
  await expect(sharing([await byteModel(), await byteModel()])).rejects.toThrow(/two bases/);
  await expect(loadGenerators(["a", "b"], { parallel: { tensor: 2 } })).rejects.toThrow(/run on one rank/);
  expect(requestSchema.safeParse({ member: 1 }).success).toBe(false);
});
