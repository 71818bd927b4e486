import { createRequire } from "node:module";
import { runCommand } from "@offramp/terminal";
import { serveCommand } from "./command.js";

export function main(argv: readonly string[]): Promise<number> {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  return runCommand(serveCommand, { name: "offramp-serve", version }, argv);
}
