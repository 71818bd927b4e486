import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { packageFile } from "../src/package-file.js";

const REMEDY = /its own dist\/main\.js.*packages: "external".*serverExternalPackages/;

/** The address of a module in a package of that name, which has these files in its `dist`. */
function moduleIn(name, ...files) {
  const folder = scratchFolder();
  mkdirSync(join(folder, "dist"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name }));
  for (const file of files) writeFileSync(join(folder, "dist", file), "");
  return pathToFileURL(join(folder, "src", "start.js")).href;
}

test("finds a file of the package", () => {
  const module = moduleIn("@offramp/base", "main.js");
  expect(packageFile(module, "../dist/main.js").href).toBe(module.replace("src/start.js", "dist/main.js"));
});

test.each([
  ["was left out", () => moduleIn("@offramp/base")],
  ["would be the user's own", () => moduleIn("shop", "main.js")],
  ["has no address to be found from", () => undefined],
])("names the bundlers' settings if the file %s", (_, module) => {
  expect(() => packageFile(module(), "../dist/main.js")).toThrow(REMEDY);
});
