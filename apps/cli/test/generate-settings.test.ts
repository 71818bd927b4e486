import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { readJson, tinyModel } from "../../../packages/models/test/tiny-model.js";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";
import { offramp } from "./in-process.js";

const SAMPLING = { do_sample: true, temperature: 5, top_k: 1, max_new_tokens: 3 };

test("generate follows the model's settings, takes flags that have no effect, and a threshold alone exits early", async () => {
  const model = await byteModel();
  writeFileSync(join(model, "generation_config.json"), JSON.stringify(SAMPLING));
  const generate = async (flags) =>
    JSON.parse(
      (await offramp(["generate", model, ...`--prompt a --ignore-eos --threads 1 --json ${flags}`.split(" ")])).stdout,
    );
  const { tokens } = await generate(
    "--seed -1 --mode full --no-prompt-lookup --exits 1 --threshold 0 --set topLogprobs=1",
  );
  expect(tokens.map(({ id, top }) => id === top[0].id)).toEqual([true, true, true]);
  expect(await generate("--exits 1 --threshold 0 --max-tokens 1")).toMatchObject({ tokens: [{ source: "early" }] });
});

test("finetune keeps them, in its model and its checkpoints", async () => {
  const [model, folder] = [tinyModel("llama", { "generation_config.json": SAMPLING }), scratchFolder()];
  const [data, out] = [join(folder, "text.txt"), join(folder, "run")];
  writeFileSync(data, Array.from({ length: 600 }, (_, at) => "abcdefg"[(at * at + (at >> 3)) % 7]).join(" "));
  const flags = "--steps 1 --seq-length 4 --threads 1 --set logging.samples=0".split(" ");
  expect(
    await offramp(["finetune", model, "--data", data, "--out", out, "--cache-dir", folder, ...flags]),
  ).toMatchObject({ status: 0 });
  for (const saved of ["model", join("checkpoints", "step-1")])
    expect(readJson(out, saved, "generation_config.json")).toMatchObject(SAMPLING);
});

test("generate --schema prints only the JSON, and fails if that is cut short", async () => {
  const [model, file] = [await byteModel(), join(scratchFolder(), "schema.json")];
  writeFileSync(file, '\ufeff{"const": {"é": 1}}\r\n', "utf16le");
  const generate = (...flags) =>
    offramp(["generate", model, "--prompt", "a", "--threads", "1", "--schema", file, ...flags]);
  expect(await generate()).toMatchObject({ status: 0, stdout: '{"é": 1}\n' });
  const { status, stdout, stderr } = await generate("--max-tokens", "2", "--json");
  expect([status > 0, JSON.parse(stdout).value]).toEqual([true, undefined]);
  expect(stderr).toContain("cut short");
});
