import { runProgram } from "@offramp/terminal";
import { recorder } from "../../terminal/test/harness.js";
import { COMMANDS } from "../src/commands/index.js";

/** The real commands, but that each prints its config in place of running. */
export const ECHOING = COMMANDS.map((command) => ({
  ...command,
  run: async (config, { stdout }) => void stdout.write(JSON.stringify({ config })),
}));

/** Runs a list of words, or a line that is split at spaces outside double quotes. */
export async function offramp(argv, commands = COMMANDS) {
  const streams = { stdout: recorder(), stderr: recorder() };
  const words = typeof argv === "string" ? argv.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', "")) : argv;
  const status = await runProgram({ name: "offramp", description: "", version: "0", commands }, words, streams);
  return { status, stdout: streams.stdout.text, stderr: streams.stderr.text };
}
