import { join } from "node:path";
import { runProgram } from "@offramp/terminal";
import { vi } from "vitest";
import { recorder } from "../../terminal/test/harness.js";
import { COMMANDS as LISTED } from "../src/commands/index.js";

export const COMMANDS = await Promise.all(LISTED.map(({ load }) => load()));

/** The real commands, but that each prints its config in place of running. */
export const ECHOING = COMMANDS.map((command) => ({
  ...command,
  run: async (config, { stdout }) => void stdout.write(JSON.stringify({ config })),
}));

/** Runs a list of words, or a line that is split at spaces outside double quotes. */
export async function offramp(argv, loaded = COMMANDS) {
  const streams = { stdout: recorder(), stderr: recorder() };
  const words = typeof argv === "string" ? argv.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', "")) : argv;
  const commands = loaded.map((command) => ({ usage: command.name, summary: "", load: async () => command }));
  const status = await runProgram({ name: "offramp", description: "", version: "0", commands }, words, streams);
  return { status, stdout: streams.stdout.text, stderr: streams.stderr.text };
}

/** From a folder, which also takes the caches. The line is split at every space. */
export async function offrampIn(cwd, line) {
  const [before, caches] = [process.cwd(), process.env.XDG_CACHE_HOME];
  vi.stubEnv("XDG_CACHE_HOME", join(cwd, "cache"));
  process.chdir(cwd);
  const result = await offramp(line.split(" "));
  process.chdir(before);
  vi.stubEnv("XDG_CACHE_HOME", caches);
  return result;
}
