import { writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { copyOf, EXPECTED } from "../../../packages/models/test/gguf/files.js";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";
import { offrampIn } from "./in-process.js";

test("quantize writes a model that other commands take, and prints its report again", async () => {
  const place = scratchFolder();
  await byteModel({ layers: 1 }, undefined, undefined, place);
  writeFileSync(join(place, "text.txt"), "It was a dark and stormy night; the rain fell in torrents.");
  const line = "quantize . --weight-type int5 --out small --data text.txt --seq-length 16 --threads 1";
  const { stdout, stderr } = await offrampIn(place, line);
  expect(stderr).toMatch(/More --data would give a closer model/);
  expect(stdout).toMatch(/KL divergence +agreement\nint5, calibrated .*\nint5 /);
  expect(JSON.parse((await offrampIn(place, `${line} --json`)).stdout)).toMatchObject({
    out: "small",
    weightType: "int5",
  });
  expect(await offrampIn(place, `${line} --minutes 3`)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/--minutes was 10/),
  });
  const scored = await offrampIn(place, "eval small --data text.txt --threads 1 --json");
  expect(JSON.parse(scored.stdout).weightType).toBe("int5");
});

test("eval scores a GGUF file as it decodes, unless another type is asked for, and says which", async () => {
  const model = copyOf("mixed");
  writeFileSync(join(dirname(model), "text.txt"), EXPECTED.text);
  const scored = async (flags) =>
    (await offrampIn(dirname(model), `eval ${basename(model)} --data text.txt --threads 1${flags}`)).stdout;
  expect(await scored("")).toMatch(/weights: Q4_K_M\n/);
  expect(await scored(" --weight-type fp32")).toMatch(/weights: fp32\n/);
});
