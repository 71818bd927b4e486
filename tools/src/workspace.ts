import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));
export const OFFRAMP: string = join(ROOT, "apps", "cli", "bin", "offramp.js");
