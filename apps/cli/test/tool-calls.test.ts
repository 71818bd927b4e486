import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { byteModel } from "../../../packages/text-generation/test/byte-model.js";
import { TOOLS, tokenizerOf } from "../../../packages/text-generation/test/chat-styles.js";
import { offramp } from "./in-process.js";

test("generate --tools prints whole calls, and fails if one is cut short", async () => {
  const [model, file] = [await byteModel({ tokenizer: await tokenizerOf("Llama 3") }), join(scratchFolder(), "a.json")];
  writeFileSync(file, `\ufeff${JSON.stringify(TOOLS)}\r\n`, "utf16le");
  const flags = "--chat --prompt a --threads 1 --seed 1 --tool-choice light_off".split(" ");
  const generate = (...more) => offramp(["generate", model, ...flags, "--tools", file, ...more]);
  expect(await generate()).toMatchObject({ status: 0, stdout: '{"name": "light_off", "arguments": {}}\n' });
  const { status, stdout, stderr } = await generate("--max-tokens", "20", "--json");
  expect([status > 0, stderr]).toEqual([true, expect.stringContaining("cut short")]);
  expect(JSON.parse(stdout).message).toEqual({ role: "assistant", content: "" });
  writeFileSync(file, "{}");
  expect((await generate()).stderr).toContain("must hold a list of tools");
});
