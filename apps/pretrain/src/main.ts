import { createRequire } from "node:module";
import { runCommand } from "@offramp/terminal";
import { pretrainCommand } from "./index.js";

export function main(argv: readonly string[]): Promise<number> {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  return runCommand(pretrainCommand, { name: "offramp-pretrain", version }, argv);
}
