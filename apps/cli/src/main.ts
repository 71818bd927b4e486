import { createRequire } from "node:module";
import { runProgram } from "@offramp/terminal/program";
import { COMMANDS } from "./commands/index.js";

/** Their time to the first token is mostly imports, of which the engine's thread has as many as this one. */
const GENERATING: readonly string[] = ["generate", "chat"];

export async function main(argv: readonly string[]): Promise<number> {
  const wantsHelp = argv.includes("--help") || argv.includes("-h");
  if (GENERATING.includes(argv[0] ?? "") && !wantsHelp)
    (await import("@offramp/text-generation/thread")).startThreadEarly();
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  const description = "Pretrain and run early-exit language models";
  return runProgram({ name: "offramp", description, version, commands: COMMANDS }, argv);
}
