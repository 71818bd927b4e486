import { createRequire } from "node:module";
import { runCommand } from "@offramp/terminal";
import { tuneExitsCommand } from "./command.js";

export function main(argv: readonly string[]): Promise<number> {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  return runCommand(tuneExitsCommand, { name: "offramp-tune-exits", version }, argv);
}
