// Pretrains the tiny preset on real text and writes with it. Arguments go on to `offramp pretrain`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { argv } from "zx";
import { writeDemoCorpus } from "./demo-corpus.js";
import { OFFRAMP, ROOT } from "./workspace.js";

const PROMPTS: readonly string[] = ["The state of the union", "We must"];

async function offramp(...args: string[]): Promise<void> {
  const child = spawn(process.execPath, [OFFRAMP, ...args], { stdio: "inherit" });
  // The run saves before it stops, so this process passes the signal on and waits for it. On Windows that would
  // end the run at once, and the console has told it already.
  const forward = (signal: NodeJS.Signals): void => void (process.platform !== "win32" && child.kill(signal));
  process.on("SIGINT", forward).on("SIGTERM", forward);
  const [status] = (await once(child, "exit")) as [number | null];
  process.off("SIGINT", forward).off("SIGTERM", forward);
  if (status !== 0) process.exit(status ?? 1);
}

process.chdir(ROOT);
const run: string = argv.out === undefined ? join("runs", "demo") : String(argv.out);
const { train, validation } = await writeDemoCorpus(join("runs", "demo-data"));
await offramp("pretrain", "--data", train, "--val-data", validation, "--out", run, ...process.argv.slice(2));
for (const [index, prompt] of PROMPTS.entries()) {
  console.log();
  await offramp(
    "generate",
    run,
    "--prompt",
    prompt,
    "--max-tokens",
    "64",
    "--top-p",
    "0.95",
    "--seed",
    String(index + 1),
  );
}
console.log(`\nOpen the report: ${resolve(run, "report.html")}`);
