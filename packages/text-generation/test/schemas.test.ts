import { setImmediate } from "node:timers/promises";
import { isAllowed } from "@offramp/kernels";
import { trainTokenizer } from "@offramp/tokenizer";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { skipTorch } from "../../kernels/test/torch.js";
import { Grammar } from "../src/grammar/grammar.js";
import { Grammars } from "../src/grammar/grammars.js";
import { describeSchema } from "../src/grammar/schema-option.js";
import { loadGenerator } from "../src/index.js";
import { requestSchema } from "../src/settings.js";
import { byteModel } from "./byte-model.js";
import { engineOf, load, run, similarHeads } from "./engine-harness.js";
import { spell, validatorOf } from "./grammar-harness.js";

const TEXT = spell([
  { name: "né", tags: ["a b", ""], age: 12, ok: true },
  { name: { age: null }, ok: [false, -1.5] },
]);
const tokenizer = await trainTokenizer([TEXT.repeat(3)], { vocabSize: 295 });
const idOf = (text) => tokenizer.encode(text)[0];
/** A random model would seldom close what it has opened. */
const CLOSING = Object.fromEntries([...'"]}'].map((text) => [idOf(text), 5]));
const EXITS = {
  layers: [1],
  head: "block",
  tied: true,
  norm: true,
  vocabulary: Array.from({ length: 200 }, (_, at) => at + (at >> 2)),
};
const models = [];
/** Loading has to start inside a test. */
const openEngine = async (settings) => {
  models[0] ??= await load({}, { tokenizer, tiedEmbeddings: false }, similarHeads, EXITS);
  return engineOf(models[0], settings);
};

async function ask(engine, ...requests) {
  const results = [];
  for (const request of requests) {
    const settings = requestSchema.parse({ seed: 1, temperature: 1, maxTokens: 60, logitBias: CLOSING, ...request });
    const result = { tokens: [], text: "" };
    const tokens = (some) =>
      Object.assign(result, {
        tokens: [...result.tokens, ...some],
        text: result.text + some.map(({ text }) => text).join(""),
      });
    const listener = {
      tokens,
      finish: (ending) => Object.assign(result, ending),
      fail: (error) => Object.assign(result, { error }),
    };
    engine.submit(TEXT, settings, listener, await engine.members[0].constrain(settings));
    results.push(result);
  }
  run(engine);
  return results;
}

const some = (fields) => fc.record(fields, { requiredKeys: ["type"], noNullPrototype: true });
const [one, key] = [fc.constantFrom, fc.constantFrom("name", "age", "ok", 'é"')];
const { schema: schemas } = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      some({
        type: one("string", ["string", "null"]),
        minLength: fc.nat(2),
        maxLength: one(2, 5, 20),
        pattern: one("^[a-f]+$", "\\d", "^(?!a).?.?$"),
      }),
      some({ type: one("integer", "number"), minimum: one(-20, 0, 3), exclusiveMaximum: one(3.5, 100) }),
      one(
        true,
        { type: "boolean" },
        { enum: ["name", "né", 12, null, [1]] },
        { const: { ok: true } },
        { format: "date" },
      ),
    ),
    some({
      type: one("array"),
      items: tie("schema"),
      prefixItems: fc.tuple(tie("schema")),
      minItems: fc.nat(2),
      maxItems: one(2, 3),
    }),
    some({
      type: one("object"),
      properties: fc.dictionary(key, tie("schema"), { maxKeys: 3 }),
      required: fc.uniqueArray(key, { maxLength: 2 }),
      additionalProperties: one(true, { type: "null" }),
    }),
    fc.record({
      anyOf: fc.tuple(tie("schema"), fc.oneof(tie("schema"), one({ type: "array", items: { $ref: "#" } }))),
    }),
  ),
}));

test("under random schemas, every finished reply is valid, and speculative gives full's tokens", async () => {
  const engine = await openEngine({ prefillChunk: 40 });
  const seen = { stop: 0, length: 0, full: 0, forced: 0, draft: 0, lookup: 0, early: 0 };
  const settings = fc.record({
    seed: fc.nat(),
    temperature: one(0, 1, 1),
    topP: one(1, 0.9),
    frequencyPenalty: one(0, 0.5),
    ignoreEos: fc.boolean(),
    stop: one([], ['"', "1", "}"]),
    logitBias: one(CLOSING, { ...CLOSING, [tokenizer.endOfTextId]: 100 }),
  });
  await fc.assert(
    fc.asyncProperty(schemas, settings, async (schema, asked) => {
      const modes = [{ mode: "full" }, {}, { exits: [] }, { mode: "early-exit", threshold: 0 }];
      const results = await ask(engine, ...modes.map((mode) => ({ ...asked, ...mode, format: { schema } })));
      const [full, ...drafted] = results.map(({ tokens }) => tokens.map(({ id, logprob }) => [id, logprob]));
      expect(drafted.slice(0, 2)).toEqual([full, full]);
      const validate = validatorOf(schema);
      for (const { text, tokens, finishReason, error } of results) {
        expect(error).toBeUndefined();
        expect(tokens.map(({ id }) => id)).not.toContain(tokenizer.endOfTextId);
        if (finishReason === "stop") expect(validate(JSON.parse(text)), text).toBe(true);
        for (const kind of [finishReason, ...tokens.map(({ source }) => source)]) seen[kind]++;
      }
    }),
    { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 25) },
  );
  expect(seen.stop).toBeGreaterThan(3 * seen.length);
  expect(Object.keys(seen).filter((kind) => seen[kind] === 0)).toEqual([]);
});

test.skipIf(skipTorch)("torch writes native's tokens, beside a request that has no schema", async () => {
  const format = { schema: { type: "object", required: ["name", "age"], additionalProperties: { maxLength: 4 } } };
  const textsOn = async (backend) => {
    const model = await load(
      { backend, weightType: "fp32" },
      { tokenizer, tiedEmbeddings: false },
      similarHeads,
      EXITS,
    );
    return (await ask(engineOf(model), { format, maxTokens: 20 }, { maxTokens: 5 })).map(({ text }) => text);
  };
  const texts = await textsOn("torch");
  expect(texts).toEqual(await textsOn("native"));
  expect(texts[0]).toMatch(/^\{"name": /);
});

test("a mask allows just the tokens that can be taken, unless the text is forced", async () => {
  const properties = { name: { type: "string" }, tags: { items: { type: "string", maxLength: 3 } } };
  const constraint = await new Grammars(tokenizer).constrain(
    { schema: { type: "object", properties, required: ["name"] } },
    [],
  );
  const { grammar } = constraint;
  const all = Array.from({ length: tokenizer.vocabSize }, (_, id) => id);
  const ids = tokenizer.encode('{"name": "é a\\n😀", "tags": ["a b", ""]}');
  let [state, forced] = [grammar.start, 0];
  for (const id of ids) {
    const { allowed, draft } = grammar.stepAt(state);
    const masked = all.filter((other) => isAllowed(allowed, other));
    if (masked.length === 1 && draft === id) forced++;
    else expect(masked).toEqual(all.filter((other) => grammar.after(state, other)));
    state = grammar.after(state, id);
  }
  expect([forced > 2, grammar.isComplete(state)]).toEqual([true, true]);
});

test("forced text takes no pass of its own, in the tokenizer's own tokens", async () => {
  const value = { name: "né", ok: true };
  const engine = await openEngine();
  const [{ tokens, stats, finishReason }] = await ask(engine, {
    format: { schema: { const: value } },
    exits: [],
  });
  expect(tokens.map(({ id }) => id)).toEqual(tokenizer.encode(spell(value)));
  expect([finishReason, stats.drafted, stats.accepted]).toEqual(["stop", tokens.length - 1, tokens.length - 1]);
});

test("a format has free text until a marker, and stop strings count only there", async () => {
  const [marker, letter, end] = [idOf("~"), idOf("x"), tokenizer.endOfTextId];
  const call = { sequence: [{ token: marker }, "xx", { schema: { const: "xx" } }] };
  const format = { sequence: [{ textWithout: [marker, "xxx"] }, { repeat: call, max: 2 }] };
  const asked = (logitBias, more) => ({ format, temperature: 0, logitBias, ...more });
  const results = await ask(
    await openEngine(),
    asked({ [marker]: 90 }, { stop: ["xx"] }),
    asked({ [letter]: 90, [marker]: 60, [end]: 30 }),
    asked({ [letter]: 90, [end]: 60 }),
    asked({ [letter]: 90 }, { stop: ["xx"] }),
  );
  const calls = '~xx"xx"~xx"xx"';
  expect(results.map(({ text, finishReason }) => `${finishReason} ${text}`)).toEqual(
    [calls, `xx${calls}`, "xx", ""].map((text) => `stop ${text}`),
  );
});

test("compiling pauses for other work, is bounded, and is shared only under one salt", async () => {
  const grammars = new Grammars(tokenizer);
  const grammarOf = async (schema, salt) => (await grammars.constrain({ schema }, [], salt)).grammar;
  const [first, again, other] = await Promise.all(["a", "a", "b"].map((salt) => grammarOf(true, salt)));
  expect([first === again, first === other]).toEqual([true, false]);
  const choices = Array.from({ length: 400 }, () => ({ anyOf: [{}, {}] }));
  let [turns, refusal] = [0, undefined];
  grammarOf({ allOf: choices }).catch((error) => (refusal = error));
  for (; !refusal; turns++) await setImmediate();
  expect([refusal.fault, turns > 5]).toEqual(["schema-too-complex", true]);
});

const node = (op) => ({ type: "object", properties: { a: { $ref: "#" }, op: { const: op } }, required: ["a", "op"] });
test.each([
  ["nested choices that start alike", { anyOf: [...[..."+-*/"].map(node), { type: "null" }] }, '{"a": '.repeat(12)],
  ["a least number of words", { type: "string", pattern: "^\\S+( \\S+){29,}$", maxLength: 500 }, '"a b'],
])("a reply can follow %s", async (_, schema, text) => {
  const constraint = await new Grammars(tokenizer).constrain({ schema }, []);
  for (const byte of text) {
    expect(constraint.stepAfter([]).allowed.some(Boolean)).toBe(true);
    constraint.record(idOf(byte));
  }
});

test.each([
  ["keys", { required: Array.from({ length: 3000 }, (_, at) => `${at}`), allOf: Array(3000).fill({}) }],
  ["classes", { pattern: `[^${String.raw`\p{L}\P{L}`.repeat(500)}]` }],
])("work on %s that makes no terms is bounded too", async (_, schema) => {
  await expect(new Grammars(tokenizer).constrain({ schema }, [])).rejects.toMatchObject({
    fault: "schema-too-complex",
  });
});

test("a wrong draft whose mask is too much work does not fail the reply", async () => {
  const engine = await openEngine();
  const request = { format: { schema: { type: "string", pattern: "^[a-z ]*[a-m][a-z ]{9}$" } }, maxTokens: 12 };
  const { stepAt } = Grammar.prototype;
  const steps = vi.spyOn(Grammar.prototype, "stepAt");
  onTestFinished(() => steps.mockRestore());
  const [full] = await ask(engine, { ...request, mode: "full" });
  const needed = new Set(steps.mock.calls.flat());
  steps.mockImplementation(function (state) {
    if (!needed.has(state)) this.terms.spend(this.terms.fuel + 1);
    return stepAt.call(this, state);
  });
  const [drafted] = await ask(engine, request);
  expect([drafted.error, drafted.text]).toEqual([undefined, full.text]);
  expect(steps.mock.results.some(({ type }) => type === "throw")).toBe(true);
});

test("a reply that has no token to write fails alone", async () => {
  const format = { schema: { const: 12 } };
  const bannedPairs = [[tokenizer.encode(TEXT).at(-1), idOf("12")]];
  const [stuck, sound] = await ask(await openEngine(), { format, bannedPairs }, { format });
  expect([stuck.error.key, sound.text]).toEqual(["schema", "12"]);
});

test("a conversation is told the schema, after its last user's message", () => {
  const messages = ["user", "assistant", "user"].map((role) => ({ role, content: "Hi" }));
  const told = describeSchema(messages, z.toJSONSchema(z.int().describe("Age")));
  expect(told.map(({ content }) => content.split("\n").at(-1))).toEqual([
    "Hi",
    "Hi",
    '{"type":"integer","description":"Age"}',
  ]);
});

test("the generator gives a parsed value, and none for a reply that is cut short", async () => {
  const generator = await loadGenerator(await byteModel(), { threads: 1 });
  onTestFinished(() => generator.dispose());
  const schema = z.object({ n: z.literal("7").transform(Number) });
  expect(await generator.generate("a", { schema })).toMatchObject({
    text: '{"n": "7"}',
    value: { n: 7 },
    finishReason: "stop",
  });
  const short = await generator.generate("a", { schema: { const: [1, 2] }, maxTokens: 2 });
  expect([short.text, short.finishReason, "value" in short]).toEqual(["[1", "length", false]);
  await expect(generator.generate("a", { schema: schema.refine(({ n }) => n > 7, "too small") })).rejects.toThrow(
    "too small",
  );
  await expect(generator.check({ schema: { contains: true } })).rejects.toMatchObject({ key: "schema" });
  await expect(generator.generate("a", { format: { schema: { if: true }, name: "tools" } })).rejects.toMatchObject({
    key: "tools",
  });
});
