// The workers' entry points and the addons are files that a package finds from its own address. Bundlers rewrite
// `new URL(…, import.meta.url)` and `createRequire` wherever they see them, so both are done here, out of their sight.
import { existsSync, readFileSync } from "node:fs";
import { InputError } from "./input-error.js";

const REMEDY: string =
  'Keep Offramp out of the bundle, and deploy all of node_modules with it: give esbuild packages: "external", or Next.js ' +
  'serverExternalPackages: ["@offramp/ai-sdk"], with each Offramp package that you import.';

/** A bundle's own address may lead to the user's files of the same name. In CommonJS it has none. */
function isOurs(moduleUrl: string, path: string): boolean {
  try {
    const manifest = new URL(`${/^(\.\.\/)*/.exec(path)?.[0]}package.json`, moduleUrl);
    return JSON.parse(readFileSync(manifest, "utf8")).name.startsWith("@offramp/");
  } catch {
    return false;
  }
}

/**
 * A file of the package that holds the module `moduleUrl`. The path climbs to the package's folder, as
 * "../../dist/main.js" does, so it is the compiled file when that module runs from source too. Call this when the file is
 * needed, so that importing a package never fails.
 */
export function packageFile(moduleUrl: string, path: string): URL {
  if (isOurs(moduleUrl, path) && existsSync(new URL(path, moduleUrl))) return new URL(path, moduleUrl);
  const name = path.replace(/^(\.\.\/)*/, "");
  throw new InputError(`Offramp cannot find its own ${name}, which a bundler has moved or left out. ${REMEDY}`, {
    fault: "bundled",
  });
}

/** Node's own `require`, as the module `moduleUrl` would have it. */
export function requireFrom(moduleUrl: string): NodeJS.Require {
  return process.getBuiltinModule("node:module").createRequire(moduleUrl);
}
