import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";

const FIXTURES = join(import.meta.dirname, "fixtures");

export const EXPECTED = JSON.parse(readFileSync(join(FIXTURES, "expected.json"), "utf8"));
export const pathOf = (name) => join(FIXTURES, EXPECTED.models[name]?.file ?? name);
export const bytesOf = (name) => readFileSync(pathOf(name));
export const refusal = (message) => ({ code: "ERR_OFFRAMP_INPUT", message: expect.stringMatching(message) });

/** A copy of a fixture, which `edit` changes or replaces. `after` finds the end of some text in it. */
export function copyOf(name, edit = () => {}, fileName = "tiny.gguf") {
  const [bytes, path] = [bytesOf(name), join(scratchFolder(), fileName)];
  const edited = edit(bytes, (text) => bytes.indexOf(text) + text.length);
  writeFileSync(path, edited instanceof Uint8Array ? edited : bytes);
  return path;
}
