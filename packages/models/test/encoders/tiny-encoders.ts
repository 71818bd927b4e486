// The folders in fixtures/ come from tools/python/encoder_fixture.py.
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { identifyBase, writePromptExits } from "../../dist/index.js";
import { readJson } from "../tiny-model.js";

export const encoderFixture = (name) => join(import.meta.dirname, "fixtures", name);

/** What sentence-transformers or transformers computes. */
export const expectedOf = (name) => readJson(encoderFixture(name), "expected.json");

/** A temporary copy. `changes` has, for a file, fields to change or a list to replace it with. */
export function encoderCopy(name, changes) {
  const folder = scratchFolder();
  cpSync(encoderFixture(name), folder, { recursive: true });
  for (const [file, change] of Object.entries(changes)) {
    const old = existsSync(join(folder, file)) ? readJson(folder, file) : {};
    writeFileSync(join(folder, file), JSON.stringify(Array.isArray(change) ? change : { ...old, ...change }));
  }
  return folder;
}

/** A copy with an exit at layer 1 that is always sure: of the second label, or that a document is not the best. */
export async function encoderWithExit(name) {
  const folder = encoderCopy(name, {});
  const [task, weight, bias] =
    name === "reranker"
      ? [{ kind: name, top: 1 }, Float32Array.from({ length: 24 }, (_, at) => at), Float32Array.of(0)]
      : [{ kind: name }, new Float32Array(48), Float32Array.of(0, 1, 0)];
  const [probes, base] = [[{ layer: 1, weight, bias, scale: 1 }], await identifyBase(folder, folder)];
  await writePromptExits(folder, { task, probes, threshold: 0.5, disagreement: 0.05, base });
  return folder;
}
