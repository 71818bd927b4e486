import { expect, test } from "vitest";
import { z } from "zod";
import { defineCommand } from "../src/index.js";
import { configFrom, invoke } from "./harness.js";

test.each([
  [[], {}],
  [["runs/a", "--json", "--no-lookup"], { base: "runs/a", json: true, lookup: false }],
  [["--prompt", "123"], { prompt: "123" }],
  [["--prompt", ""], { prompt: "" }],
  [["--prompt", "-x"], { prompt: "-x" }],
  [["--data", "a,b", "7", "--data", "none"], { data: ["a,b", "7", "none"] }],
  [["--exits", "2, 4"], { model: { exits: [2, 4] } }],
  [["--exits", "none"], { model: { exits: [] } }],
  [["--lr", "3e-3"], { training: { steps: 600, learningRate: 0.003 } }],
  [["--lr=auto"], { training: { steps: 600, learningRate: "auto" } }],
  [["--set", "training.saveEvery=10"], { training: { steps: 600, saveEvery: 10 } }],
  [["--set", "training.saveEvery=10m"], { training: { steps: 600, saveEvery: "10m" } }],
  [["--set", "prompt=a=b", "--set", "json=false"], { prompt: "a=b", json: false }],
  [["--set", "model.exits=[2,4]"], { model: { exits: [2, 4] } }],
  [["--set", 'data=["a, b", "\\n"]'], { data: ["a, b", "\n"] }],
  [["--set", "data=[ab].txt,c"], { data: ["[ab].txt", "c"] }],
  [["--steps", "1", "--set", "training.steps=2", "--steps", "3"], { training: { steps: 3 } }],
])("%j gives its values, the defaults and nothing else", async (argv, expected) => {
  expect(await configFrom(argv)).toEqual({ training: { steps: 600 }, ...expected });
});

test.each([
  [["--steps", "10x"], '--steps: expected a whole number (at least 1), but got "10x"'],
  [["--steps", ""], '--steps: expected a whole number (at least 1), but got ""'],
  [["--steps", "1.5"], 'but got "1.5"'],
  [["--lr", "-1"], '--lr: expected a number (above 0) or "auto", but got "-1"'],
  [["--arch", "x\x1b"], '--arch: expected "llama" or "gpt2", but got "x\\x1b"'],
  [["--exits", "2,,4"], '--exits: expected a list, each item a whole number (at least 1), but got "2,,4"'],
  [["a", "--exits", "2", "4"], 'unexpected argument "4"'],
  [["--step", "2"], "Did you mean --steps?"],
  [["--steps"], "argument missing"],
  [["--set", "steps"], 'expected KEY=VALUE, but got "steps"'],
  [["--set", "model.kvHeads=3"], '--set model.kvHeads: must be even (got "3")'],
  [["--set", "model=3"], '"model" is a section'],
  [["--set", "kv_heads=2"], 'unknown key "kv_heads". Did you mean "model.kvHeads"?'],
  [["--set", "model.setps=2"], 'Did you mean "training.steps"?'],
  [["--set", "lr=2"], 'Did you mean "training.learningRate"?'],
  [["--set", "model.zzz=2"], "The keys here are: model.arch, model.exits, model.kvHeads"],
  [["--set", "__proto__.x=2"], "unknown key"],
])("%j is refused", async (argv, message) => {
  const { status, stdout, stderr } = await invoke(argv);
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(/^error: /);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("    at ");
});

const define = (schema, flags, argument) =>
  defineCommand({ name: "x", summary: "", schema, argument, flags: { Flags: flags }, run: async () => 0 });

test("missing values are named as the user would give them", async () => {
  const schema = z.strictObject({
    model: z.string(),
    data: z.array(z.string()),
    out: z.strictObject({ folder: z.string().describe("Where to write"), shards: z.int() }),
  });
  const command = define(schema, { "--data P...": "data", "--out DIR": "out.folder" }, { name: "MODEL", key: "model" });
  expect((await invoke(["--data", "a", "runs/a"], command)).stderr.split("\n")).toEqual([
    "error: MODEL is required",
    "Put MODEL before --data, which takes all the values that follow it",
    "--out is required: Where to write",
    "--set out.shards is required",
    "",
  ]);
});

test("a rule across keys keeps its own message", async () => {
  const schema = z
    .strictObject({ a: z.int().optional(), b: z.int().optional() })
    .refine(({ a }) => a !== 1, "a is taken")
    .refine(({ b }) => b !== undefined, { message: "needed with --a", path: ["b"] });
  const { stderr } = await invoke(["--a", "1"], define(schema, { "--a N": "a", "--b N": "b" }));
  expect(stderr).toBe("error: a is taken\n--b: needed with --a\n");
});

test("the help shows defaults that come from a section or follow a transform", async () => {
  const schema = z.strictObject({
    size: z.string().transform(Number).default(7),
    inner: z.strictObject({ rate: z.number() }).prefault({ rate: 0.5 }),
  });
  const { stdout } = await invoke(["--help"], define(schema, { "--size N": "size", "--rate N": "inner.rate" }));
  expect(stdout).toMatch(/--size N +\[default: 7\]\n +--rate N +\[default: 0.5\]/);
});

test.each([
  [{ "--b N": "b" }, "has no key b"],
  [{ "--a": "a" }, "needs a boolean"],
  [{ "--a N...": "a" }, "needs an array"],
  [{ "a N": "a" }, "is not written like"],
])("declaring %j fails at once", (flags, message) => {
  expect(() => define(z.strictObject({ a: z.int() }), flags)).toThrow(message);
});

test("a record is set as JSON or YAML, and its bad entry is named", async () => {
  const bias = z.record(z.string().regex(/^\d+$/, "a key must be an id"), z.number().max(100));
  const run = async (config, { stdout }) => void stdout.write(JSON.stringify(config));
  const command = defineCommand({ name: "x", summary: "", schema: z.strictObject({ bias }), flags: {}, run });
  const set = (assignment) => invoke(["--set", assignment], command);
  for (const text of ['{"13":-100}', "{13: -100}"]) {
    expect(JSON.parse((await set(`bias=${text}`)).stdout)).toEqual({ bias: { 13: -100 } });
  }
  for (const [assignment, message] of [
    ['bias={"13": 101}', 'expected a number (at most 100) for "13", but got 101'],
    ['bias={"a": 1}', 'a key must be an id (got "a")'],
    ['bias={"13": 1', 'expected keys with values, written {"key": value}'],
    ["bias.13=1", 'Set bias as a whole, to {"13": VALUE}'],
  ]) {
    expect(await set(assignment)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  }
});
