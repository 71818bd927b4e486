import { existsSync } from "node:fs";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "../workspace.js";
import { PACKAGES, packageNamed, SCOPE } from "./packages.js";
import { shellIn } from "./shell.js";

export interface Release {
  /** The path of each package's tarball, by its full name. */
  readonly tarballs: Readonly<Record<string, string>>;
  /** A copy of the prebuilds that are in the kernels' tarball. */
  readonly prebuilds: string;
}

/** Packs with the checkout's prebuilds, which are those about to be published, or else with one made for the purpose. */
export async function pack(destination: string): Promise<Release> {
  // With the flags of the checkout's own addon, which is then copied and not compiled again.
  const run = shellIn(ROOT, { CXXFLAGS: process.env.CXXFLAGS ?? "" });
  const kernels = packageNamed("kernels").folder;
  const [shipped, prebuilds] = [join(kernels, "prebuilds"), join(destination, "prebuilds")];
  const wasThere = existsSync(shipped);
  try {
    if (!wasThere) await run`${process.execPath} ${join(kernels, "dist", "native", "prebuild.js")} --ship`;
    await cp(shipped, prebuilds, { recursive: true });
    await run`pnpm --filter ${`${SCOPE}*`} pack --pack-destination ${destination}`;
  } finally {
    if (!wasThere) await rm(shipped, { recursive: true, force: true });
  }
  const tarballs = PACKAGES.map(({ name, manifest }) => [
    manifest.name,
    join(destination, `offramp-${name}-${manifest.version}.tgz`),
  ]);
  return { tarballs: Object.fromEntries(tarballs), prebuilds };
}
