import { existsSync } from "node:fs";
import { cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../workspace.js";
import { PACKAGES } from "./packages.js";

/**
 * A git URL installs only the root package, so that carries the others, in a node_modules folder where they find each
 * other by name. They find everything else among the root's own dependencies.
 */
export async function writeBundle(): Promise<void> {
  const bundle = join(ROOT, "bundle");
  await rm(bundle, { recursive: true, force: true });
  for (const { name, folder, manifest } of PACKAGES) {
    for (const part of ["package.json", ...manifest.files].filter((part) => existsSync(join(folder, part)))) {
      await cp(join(folder, part), join(bundle, "node_modules", manifest.name, part), { recursive: true });
    }
    if (!manifest.exports?.["."]) continue;
    // These are `offramp/NAME`: Node refuses an `exports` target that is inside a node_modules folder.
    for (const ending of [".js", ".d.ts"]) {
      await writeFile(join(bundle, name + ending), `export * from "${manifest.name}";\n`);
    }
  }
}
