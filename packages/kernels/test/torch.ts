import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const record = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "offramp", "torch", "wheel.json");

/** Why the torch backend's tests cannot run here, if they cannot. One that is set up and does not work must fail. */
export const skipTorch =
  process.env.OFFRAMP_REQUIRE_ALL || existsSync(record) ? undefined : 'Run "offramp setup-torch" first.';
