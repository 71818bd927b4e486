// `pnpm check-gpu`: tests and times the torch backend on this machine's GPU, or packs all that another machine needs for that.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { DEVICES } from "./bench/options.js";
import { pack } from "./check-gpu/pack.js";
import { runStages } from "./check-gpu/run.js";
import { STAGES } from "./check-gpu/stages.js";
import { ROOT } from "./workspace.js";

const NAMES: readonly string[] = STAGES.map(({ name }) => name);
const DEFAULT_ARCHIVE = join(ROOT, "tools", "build", "offramp-check-gpu.tar.xz");
const USAGE =
  "Usage: pnpm check-gpu [--device cuda|mps|cpu] [--python PATH] [--out DIR] [--only STAGE,...]\n" +
  `       pnpm check-gpu --pack [FILE]\nThe stages are ${NAMES.join(", ")}.`;

function exitWithUsage(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readArguments(): Partial<Record<"device" | "python" | "out" | "only" | "pack", string> & { help: boolean }> {
  const text = { type: "string" } as const;
  const args = process.argv.slice(2);
  try {
    return parseArgs({
      args: args.at(-1) === "--pack" ? [...args, DEFAULT_ARCHIVE] : args,
      options: { device: text, python: text, out: text, only: text, pack: text, help: { type: "boolean" } },
    }).values;
  } catch (error) {
    return exitWithUsage((error as Error).message);
  }
}

// pnpm starts scripts at the root, but paths are the caller's.
if (process.env.npm_lifecycle_event === "check-gpu") process.chdir(process.env.INIT_CWD ?? ".");
const { help, pack: archive, ...values } = readArguments();
if (help) {
  console.log(USAGE);
} else if (archive !== undefined) {
  if (Object.keys(values).length > 0) exitWithUsage("--pack takes no other flag. Give those to the unpacked command.");
  await pack(resolve(archive));
} else {
  const asked = values.device ?? (process.platform === "darwin" ? "mps" : "cuda");
  const device = DEVICES.find((name) => name === asked) ?? exitWithUsage(`--device takes ${DEVICES.join(", ")}.`);
  const only = values.only?.split(",");
  const unknown = only?.find((name) => !NAMES.includes(name));
  if (unknown !== undefined) exitWithUsage(`There is no stage "${unknown}".`);
  const began = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
  const out = resolve(values.out ?? join("runs", `check-gpu-${began}`));
  process.exitCode = await runStages({ device, out, python: values.python ?? process.env.OFFRAMP_PYTHON }, only);
}
