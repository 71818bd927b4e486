import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { unpack } from "@publint/pack";
import { publint } from "publint";
import { formatMessage } from "publint/utils";
import { type Manifest, SCOPE } from "./packages.js";

const REQUIRED: readonly string[] = ["LICENSE", "README.md"];
const UNWANTED: RegExp = /^(src|test|build)\/|\.test\.|\.tsbuildinfo$/;

/** Throws unless publint has nothing to say, and the tarball holds what a user needs and no more. */
export async function inspectTarball(path: string): Promise<void> {
  const tarball = new Uint8Array(await readFile(path)).buffer;
  const { messages, pkg } = await publint({ pack: { tarball }, level: "suggestion" });
  const faults = messages.map((message) => formatMessage(message, pkg) ?? message.code);

  const { rootDir, files } = await unpack(tarball);
  const contents = new Map(files.map(({ name, data }) => [name.slice(rootDir.length + 1), data]));
  for (const name of REQUIRED) if (!contents.has(name)) faults.push(`${name} is missing`);
  for (const [name, data] of contents) {
    if (UNWANTED.test(name)) faults.push(`${name} should not be published`);
    if (name.endsWith(".map") && !JSON.parse(Buffer.from(data).toString()).sourcesContent) {
      faults.push(`${name} points to sources that are not published`);
    }
  }

  // The packages use each other's internals, which may change in any version.
  const { version, dependencies = {} } = pkg as Manifest;
  for (const [name, range] of Object.entries(dependencies)) {
    if (name.startsWith(SCOPE) && range !== version) faults.push(`it takes ${name} ${range}, not exactly ${version}`);
  }
  assert(faults.length === 0, `${path}:\n${faults.join("\n")}`);
}
