import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";

/** An empty folder that lasts as long as the running test. */
export function scratchFolder(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "offramp checkpoint é-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function expectInputError(attempt, ...fragments) {
  await expect(attempt).rejects.toMatchObject({ name: "InputError", code: "ERR_OFFRAMP_INPUT" });
  for (const fragment of fragments) await expect(attempt).rejects.toThrow(fragment);
}
