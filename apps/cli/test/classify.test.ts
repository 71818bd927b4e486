import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ALL_CASES } from "../../../packages/base/test/all-cases.js";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { encoderFixture } from "../../../packages/models/test/encoders/tiny-encoders.js";
import { readJson } from "../../../packages/models/test/tiny-model.js";
import { offramp } from "./in-process.js";

const MODEL = join(import.meta.dirname, "../../../packages/text-generation/test/fixtures/choices");

function classify(model, rows, flags) {
  const path = join(scratchFolder(), "new.csv");
  writeFileSync(path, `\ufeffId;Text\r\n${rows.map((text, at) => `${at};"${text}"\r\n`).join("")}`);
  const input = ["--prompts", path, "--prompt-field", "text", "--threads", "1", "--weight-type", "fp32"];
  return offramp(["classify", model, ...input, ...flags]);
}

const linesOf = ({ stdout }) => stdout.trim().split("\n").map(JSON.parse);

test("classify gives a line for each row of a table, or none if one is too long", async () => {
  const { prompt, byLayer } = readJson(MODEL, "expected.json")[4];
  const flags = ["--chat", "--system", prompt[0].content, "--choices", Object.keys(byLayer[1]).join()];
  const early = [...flags, "--mode", "early-exit", "--exits", "2"];
  const lines = linesOf(await classify(MODEL, ["Hello", prompt[1].content], early));
  const probabilities = expect.objectContaining({ billing: expect.closeTo(byLayer[1].billing, 4) });
  expect(lines).toEqual([expect.anything(), { choice: "bug", probabilities, exit: 2, seconds: expect.any(Number) }]);
  const refused = await classify(MODEL, ["Hello", "z".repeat(200)], flags);
  expect(refused).toMatchObject({ stdout: "", stderr: expect.stringMatching(/new.csv, line 3: .* at most 128/) });
});

test.runIf(ALL_CASES)("tune-exits gives classify its exits, and its choices", async () => {
  const folder = scratchFolder();
  const [prompts, out] = [join(folder, "prompts.csv"), join(folder, "run")];
  writeFileSync(prompts, `prompt\n${Array.from({ length: 12 }, (_, at) => `${at} cats\n`).join("")}`);
  const flags = ["--choices", "bug,billing", "--answer-disagreement", "0.99", "--threads", "1", "--steps", "3"];
  const tuned = await offramp(["tune-exits", MODEL, "--prompts", prompts, "--out", out, ...flags]);
  expect(tuned.stderr).toMatch(/--steps does nothing for exits on prompts/);
  expect(tuned.stdout).toMatch(/on 4 held-out prompts/);
  const exitsIn = async (flags) => linesOf(await classify(out, ["a dog"], flags)).map(({ exit }) => exit);
  expect([await exitsIn([]), await exitsIn(["--mode", "early-exit"])]).toEqual([[null], [1]]);
});

test("classify takes a classifier's own labels, and no others", async () => {
  const model = encoderFixture("classifier");
  const [{ probabilities, exit }] = linesOf(await classify(model, ["a cat"], []));
  expect([Object.keys(probabilities), exit]).toEqual([["negative", "neutral", "positive"], null]);
  expect((await classify(model, ["a cat"], ["--choices", "a,b"])).stderr).toContain("Leave out --choices");
});
