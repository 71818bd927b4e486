import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import type { Package } from "./packages.js";

export interface Example {
  readonly language: "js" | "sh";
  readonly code: string;
  /** What the README says to install besides, in a line of the form "Install `a` and `b` too". */
  readonly companions: readonly string[];
}

/** The first code block of a package's README. Throws if it imports what a reader has not been told to install. */
export function exampleOf({ folder, manifest }: Package): Example {
  const path = join(folder, "README.md");
  const readme = readFileSync(path, "utf8");
  const [, language, code = ""] = /^```(\w*)\n(.*?)^```$/ms.exec(readme) ?? [];
  if (language !== "js" && language !== "sh") throw new Error(`The first code block of ${path} must be js or sh`);

  const told = /^Install (.+) too\b/m.exec(readme)?.[1] ?? "";
  const companions = [...told.matchAll(/`([^`]+)`/g)].map(([, name = ""]) => name);
  for (const [, imported = ""] of code.matchAll(/\bfrom "([^"]+)";/g)) {
    if (!isBuiltin(imported) && ![manifest.name, ...companions].includes(imported.replace(/\/internal$/, ""))) {
      throw new Error(`${path} imports ${imported}, but does not say to install it`);
    }
  }
  return { language, code, companions };
}
