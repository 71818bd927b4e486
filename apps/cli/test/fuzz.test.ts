// Whatever is typed or written, a command gives a result or a clean refusal. FUZZ_RUNS=5000 looks further.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, expect, test } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { aliasUsagesOf } from "../../terminal/src/megatron/translate.js";
import { HOSTILE_NAMES, SEEDED, watchPrototypes } from "../../terminal/test/fuzzing.js";
import { COMMANDS, ECHOING, offramp } from "./in-process.js";

afterEach(watchPrototypes());

const NUMBERS = [
  "0",
  "1",
  "2",
  "3",
  "8",
  "64",
  "0.5",
  "-1",
  "1e400",
  "1e-400",
  "9007199254740991",
  "1,2",
  "2,1",
  "1,,",
];
const TEXTS = ["", " ", "none", "null", "true", "auto", "adam", "mlp", "rope", "gpt2", "bert", "10m", "é\0\x1b", "--"];
const DATA = ["[]", "{}", "[1", '["a", 1]', '{"__proto__": {"x": 1}}', "&a [*a]", "{a: &a [*a]}", '{"1": &a {b: *a}}'];
const word = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom("1", "2", "4") },
  { weight: 2, arbitrary: fc.constantFrom(...NUMBERS) },
  fc.constantFrom(...TEXTS, ...DATA, ...HOSTILE_NAMES),
  fc.string({ unit: "binary", maxLength: 5 }),
);

const keyOf = ({ keys }) => {
  const names = keys.map(({ name }) => name);
  const sections = names.map((name) => name.replace(/\.?\w+$/, ""));
  return fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(...names) },
    fc.constantFrom(...sections),
    fc.tuple(fc.constantFrom(...sections, ...names), fc.constantFrom(...HOSTILE_NAMES)).map((parts) => parts.join(".")),
  );
};

function flagsOf(command, isWanted = () => true) {
  const usages = [...command.flags.map(({ usage }) => usage), ...aliasUsagesOf(command)].filter(isWanted);
  const flag = fc.constantFrom(...usages).chain((usage) => {
    const [name, placeholder] = usage.split(" ");
    const most = placeholder?.endsWith("...") ? 4 : 1;
    return fc.array(word, { minLength: 1, maxLength: most }).map((words) => (placeholder ? [name, ...words] : [name]));
  });
  const set = fc.tuple(keyOf(command).filter(isWanted), word).map((parts) => ["--set", parts.join("=")]);
  const part = fc.oneof({ weight: 12, arbitrary: flag }, { weight: 6, arbitrary: set }, fc.tuple(word));
  return fc.array(part, { minLength: 1, maxLength: 4 }).map((parts) => parts.flat());
}

async function expectClean(argv, commands) {
  const { status, stderr } = await offramp(argv, commands);
  expect([0, 2], stderr).toContain(status);
  expect(stderr).not.toMatch(/^\s+at .*:\d+|\[object Object\]/m);
  if (status === 2) expect(stderr).toMatch(/^error: \S/m);
  return status;
}

/** Both outcomes must be common, or the inputs would be missing most of the code. */
async function expectBothOutcomes(inputs, run) {
  const statuses = new Set();
  await fc.assert(
    fc.asyncProperty(inputs, async (input) => void statuses.add(await run(input))),
    SEEDED,
  );
  expect(statuses).toEqual(new Set([0, 2]));
}

// These only print their configs, so that no line opens a port or asks the Hub for a model.
const anyCommand = fc.constantFrom(...ECHOING);
const startOf = ({ name, argument }) => (argument ? [name, "model"] : [name]);

test("any command line", async () => {
  const lines = anyCommand.chain((command) => fc.tuple(fc.constant(command), flagsOf(command)));
  await expectBothOutcomes(lines, ([command, flags]) => expectClean([...startOf(command), ...flags], [command]));
});

test("any dry run of pretrain", async () => {
  const [pretrain] = COMMANDS;
  const lines = flagsOf(pretrain, (name) => !/tokenizer|-file/.test(name));
  await expectBothOutcomes(lines, (flags) => expectClean(["pretrain", "--dry-run", ...flags], [pretrain]));
});

test("any config file", async () => {
  const file = join(scratchFolder(), "config");
  const nested = (key, value) =>
    key.split(".").reduceRight((inner, name) => `{${JSON.stringify(name)}: ${inner}}`, value);
  const textsOf = (command) => {
    const entry = fc.tuple(keyOf(command), fc.oneof(word, fc.json({ maxDepth: 2 })));
    const sound = fc.oneof(
      entry.map(([key, value]) => nested(key, value)),
      fc.array(entry, { maxLength: 3 }).map((entries) => entries.map((pair) => pair.join(": ")).join("\n")),
    );
    const marks = fc.constantFrom(
      "&a ",
      "*a",
      "<<: ",
      "!!set ",
      "!!binary ",
      "? ",
      "- ",
      "\n",
      "\t",
      "\n---\n",
      '"',
      "{",
    );
    const damaged = fc
      .tuple(sound, fc.nat(40), marks)
      .map(([text, at, mark]) => text.slice(0, at) + mark + text.slice(at));
    return fc.oneof({ weight: 3, arbitrary: sound }, { weight: 2, arbitrary: damaged }, fc.uint8Array());
  };
  const files = anyCommand.chain((command) => fc.tuple(fc.constant(command), textsOf(command)));
  await expectBothOutcomes(files, ([command, content]) => {
    writeFileSync(file, content);
    return expectClean([...startOf(command), "--config", file], [command]);
  });
});

test.each([
  ["a section that holds itself", "pretrain", "model: &a { layers: *a }"],
  ["a list that holds itself", "pretrain", "data: &a [*a]"],
  ["variables that hold themselves", "generate", "model: m\nchatVariables: &a { b: *a }"],
  ["deep nesting", "generate", `model: m\nchatVariables: {a: ${"[".repeat(5000)}${"]".repeat(5000)}}`],
  ["an object that cannot be made text", "pretrain", "training: { steps: { toString: 1, toJSON: 1 } }"],
])("a file with %s is refused", async (_, name, text) => {
  const file = join(scratchFolder(), "config");
  writeFileSync(file, text);
  expect(await expectClean([name, "--config", file], ECHOING)).toBe(2);
});
