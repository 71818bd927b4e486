import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { readJson } from "../tiny-model.js";

const FIXTURES = join(import.meta.dirname, "fixtures");

export const [BERT, BERT_GRADIENTS] = [join(FIXTURES, "model"), join(FIXTURES, "gradients")];
export const expected = readJson(FIXTURES, "expected.json");

/** With fields of its config changed. */
export function bertCopy(fields) {
  const folder = scratchFolder();
  cpSync(BERT, folder, { recursive: true });
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...readJson(BERT, "config.json"), ...fields }));
  return folder;
}
