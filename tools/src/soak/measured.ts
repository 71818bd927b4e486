import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $, argv } from "zx";
import { OFFRAMP } from "../workspace.js";

export interface Cost {
  readonly seconds: number;
  /** The most resident memory. */
  readonly peakBytes: number;
}

export const describeCost = ({ seconds, peakBytes }: Cost): string =>
  `${seconds.toFixed(0)} s, ${(peakBytes / 1e9).toFixed(2)} GB`;

/** Those of these flags that `pnpm soak` was given, to pass on to a command. */
export const givenFlags = (...names: string[]): string[] =>
  names.flatMap((name) => (name in argv ? [`--${name}`, String(argv[name])] : []));

/** Runs a command of `offramp`, with its progress shown. */
export async function runMeasured(words: readonly string[], cwd?: string): Promise<Cost & { stdout: string }> {
  const folder = await mkdtemp(join(tmpdir(), "offramp-peak-"));
  const path = join(folder, "kilobytes");
  const hook = `import{writeFileSync as write}from"node:fs";process.on("exit",()=>write(${JSON.stringify(path)},String(process.resourceUsage().maxRSS)))`;
  const node = [process.execPath, "--import", `data:text/javascript,${encodeURIComponent(hook)}`];
  try {
    const start = performance.now();
    const { stdout } = await $({ cwd, stdio: ["ignore", "pipe", "pipe"] })`${node} ${OFFRAMP} ${words}`;
    const seconds = (performance.now() - start) / 1000;
    return { stdout, seconds, peakBytes: 1024 * Number(await readFile(path, "utf8")) };
  } finally {
    await rm(folder, { recursive: true });
  }
}
