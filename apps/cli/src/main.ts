import { createRequire } from "node:module";
import { runProgram } from "@offramp/terminal/program";
import { COMMANDS } from "./commands/index.js";

export function main(argv: readonly string[]): Promise<number> {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  const description = "Pretrain and run early-exit language models";
  return runProgram({ name: "offramp", description, version, commands: COMMANDS }, argv);
}
