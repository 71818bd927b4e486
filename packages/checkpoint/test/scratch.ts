import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { InputError } from "../src/internal.js";

/** An empty folder that lasts as long as the running test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "offramp checkpoint é-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function expectInputError(attempt, ...fragments) {
  await expect(attempt).rejects.toBeInstanceOf(InputError);
  for (const fragment of fragments) await expect(attempt).rejects.toThrow(fragment);
}
