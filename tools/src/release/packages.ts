import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../workspace.js";

/** Version ranges, by package. */
export type Ranges = Readonly<Record<string, string>>;

export interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly files: readonly string[];
  readonly exports?: Readonly<Record<string, unknown>>;
  readonly bin?: Readonly<Record<string, string>>;
  readonly dependencies?: Ranges;
  readonly devDependencies?: Ranges;
  readonly packageManager?: string;
}

export interface Package {
  /** Without the scope. */
  readonly name: string;
  readonly folder: string;
  readonly manifest: Manifest;
}

export const SCOPE: string = "@offramp/";

export function readManifest(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}

/** Everything that is published: the libraries and the apps. */
export const PACKAGES: readonly Package[] = ["packages", "apps"]
  .flatMap((group) => readdirSync(join(ROOT, group)).map((name) => ({ name, folder: join(ROOT, group, name) })))
  .filter(({ folder }) => existsSync(join(folder, "package.json")))
  .map((found) => ({ ...found, manifest: readManifest(found.folder) }));

export function packageNamed(name: string): Package {
  const found = PACKAGES.find((one) => one.name === name);
  if (!found) throw new Error(`There is no package ${SCOPE}${name}`);
  return found;
}

/** The versions of `names` that a package is built or tested with. */
export function knownRanges({ manifest }: Package, names: readonly string[]): Ranges {
  const known = { ...manifest.devDependencies, ...manifest.dependencies };
  return Object.fromEntries(names.map((name) => [name, known[name] ?? "*"]));
}
