import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Project } from "./project.js";
import type { Example } from "./readme.js";
import { checkServer } from "./server.js";

const BRIEF = "--steps 4 --batch-size 2 --set calibration.measureSeconds=0 --set calibration.tokens=256";

/** Added to a README's command lines, so that each takes seconds. */
const TINY: Readonly<Record<string, string>> = {
  pretrain: `${BRIEF} --layers 4 --hidden 32 --heads 2 --vocab-size 400 --seq-length 128`,
  "tune-exits": `${BRIEF} --seq-length 32`,
  generate: "--max-tokens 8",
  serve: "--port 0 --json",
};

async function runCommandLine(project: Project, line: string): Promise<void> {
  const [bin = "", ...args] = [...line.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
  const job = bin === "offramp" ? (args[0] ?? "") : bin.replace("offramp-", "");
  const tiny = TINY[job];
  assert(tiny, `There are no tiny settings for: ${line}`);
  // Left to choose, a command would pass on the reference backend when the addon does not load.
  const flags = [...tiny.split(" "), "--backend", "native"];
  const command = [join(project.folder, "node_modules", ".bin", bin), ...args, ...flags];
  if (job === "serve") await checkServer(project, command);
  else await project.run`${command}`;
}

export async function runExample(project: Project, { language, code }: Omit<Example, "companions">): Promise<void> {
  if (language === "js") {
    const path = join(project.folder, "example.js");
    await writeFile(path, code);
    const { stdout } = await project.run`${process.execPath} ${path}`;
    assert(stdout.trim() !== "", "The example printed nothing");
    return;
  }
  for (const line of code.replace(/#.*/g, "").split("\n")) {
    if (line.trim() !== "") await runCommandLine(project, line);
  }
}
