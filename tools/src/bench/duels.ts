// What the benchmarks of training and of tuning share: a run of ours takes turns with one rival after another.
import { fileURLToPath } from "node:url";
import { formatTable } from "@offramp/terminal";
import type { FinetuningSettings, PretrainSettings, TuningSettings } from "@offramp/trainer";
import { pythonScript } from "../python.js";
import { Contender } from "./contender.js";
import { describeCounts } from "./counts.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf, withLeastMedian } from "./statistics.js";
import type { Turn } from "./train-turn.js";
import { TUNED_MALLOC } from "./tuned-malloc.js";

export const WARM_UP_STEPS: number = 3;

export const OPTIMIZER_NAMES = { adamw: "AdamW", muon: "Muon" } as const;

interface Mode {
  readonly label: string;
  readonly precision: string;
  readonly compiled: boolean;
  readonly env?: Record<string, string>;
}

/** As PyTorch comes, and then every way to speed it up. */
function modesIn(precision: string, onHost: boolean): Mode[] {
  const label = `PyTorch ${precision}`;
  const modes = [
    { label, precision, compiled: false },
    { label: `${label}, compiled`, precision, compiled: true },
  ];
  const tuned = modes.map((mode) => ({ ...mode, label: `${mode.label}, tuned malloc`, env: TUNED_MALLOC }));
  return onHost ? [...modes, ...tuned] : modes;
}

/** The torch backend meets PyTorch in its own precision. The native one meets both, and every mode of the one that suits the CPU. */
function pytorchModes({ detail }: Pick<Turn, "detail">, onHost: boolean): Mode[] {
  if (detail.startsWith("torch")) return modesIn(detail.slice(detail.lastIndexOf(" ") + 1), onHost);
  const eager = (precision: string): Mode[] => modesIn(precision, onHost).slice(0, 1);
  if (/avx512-bf16|amx/.test(detail)) return [...eager("fp32"), ...modesIn("bf16", onHost)];
  // Without AVX-512 one step in bf16 takes minutes.
  return [...modesIn("fp32", onHost), ...(detail.includes("avx512") ? eager("bf16") : [])];
}

export interface Duel {
  readonly label: string;
  readonly ours: Turn[];
  readonly theirs: Turn[];
  /** Their time over ours, in each round. */
  readonly ratios: number[];
}

export function duelOf(label: string, ours: Turn[], theirs: Turn[]): Duel {
  const stepSeconds = (turns: Turn[]): number[] => turns.map((turn) => median(turn.seconds));
  return { label, ours, theirs, ratios: ratiosOf(stepSeconds(theirs), stepSeconds(ours)) };
}

export async function duel(ours: Contender, rival: Contender, steps: number, rounds: number): Promise<Duel> {
  console.error(`  against ${rival.label}`);
  try {
    const { parameters } = await rival.ask<Turn>(WARM_UP_STEPS);
    if (parameters !== (await ours.ask<Turn>(1)).parameters) throw new Error(`${rival.label} has built another model`);
    const [own = [], theirs = []] = await interleave([ours, rival], rounds, (one) => one.ask<Turn>(steps));
    const result = duelOf(rival.label, own, theirs);
    console.error(`    ${median(result.ratios).toFixed(2)}x (${formatRange(result.ratios)})`);
    return result;
  } finally {
    await rival.close();
  }
}

/** So long a run neither validates nor saves while it is measured. */
export const ENDLESS: number = 1e6;

/** On the CPU unless the settings name a device, because `auto` would take a GPU that has been set up. */
export function offrampRun(
  label: string,
  command: "pretrain" | "finetune" | "tune-exits",
  settings: PretrainSettings | FinetuningSettings | TuningSettings,
): Contender {
  const script = fileURLToPath(new URL("train-ours.js", import.meta.url));
  return new Contender(label, [process.execPath, script, command, JSON.stringify({ device: "cpu", ...settings })]);
}

/** "eager" is PyTorch as it comes, and the others have the tuned malloc. */
const MODE_NAMES: ReadonlyMap<string, RegExp> = new Map([
  ["eager", /^PyTorch \w+$/],
  ["eager-tuned", /^PyTorch \w+, tuned/],
  ["compiled-tuned", /compiled, tuned/],
]);

/** `--only` takes the name of a mode, or any part of a label, such as "malloc". */
export function isWanted(label: string, only: BenchOptions["only"]): boolean {
  return only?.some((part) => MODE_NAMES.get(part)?.test(label) ?? label.includes(part)) ?? true;
}

/** Starts the peer in each of its modes, one at a time. The script says what `spec` holds. */
export function* pytorchRuns(
  python: string,
  spec: Readonly<Record<string, unknown>>,
  ours: Pick<Turn, "detail">,
  only: BenchOptions["only"],
  script: string = "train_peer.py",
): Generator<Contender> {
  const all = pytorchModes(ours, (spec.device ?? "cpu") === "cpu");
  const modes = all.filter(({ label }) => isWanted(label, only));
  if (modes.length === 0) throw new Error(`--only must match one of: ${all.map(({ label }) => label).join("; ")}.`);
  for (const { label, env, ...mode } of modes)
    yield new Contender(label, [python, pythonScript(script), JSON.stringify({ ...spec, ...mode })], env);
}

/** `variants` are other set-ups of ours, which are not peers. It gives our tokens/s and the device that reached them. */
export function printDuels(
  stepTokens: number,
  peers: readonly Duel[],
  variants: readonly Duel[] = [],
  optimizer: keyof typeof OPTIMIZER_NAMES = "adamw",
): { tokensPerSecond: number; device: string } {
  const speed = (turns: Turn[]): number => stepTokens / median(turns.flatMap((turn) => turn.seconds));
  const memory = (turns: Turn[]): number => Math.round(Math.max(...turns.map((turn) => turn.peakMemoryBytes)) / 1e6);
  const duels = [...peers, ...variants];
  const own = duels.flatMap((one) => one.ours);
  const rows = duels.map(({ label, ours, theirs, ratios }) => [
    label,
    ...[speed(theirs), speed(ours)].map((tokens) => tokens.toFixed(tokens < 100 ? 1 : 0)),
    median(ratios).toFixed(2),
    formatRange(ratios),
    String(memory(theirs)),
  ]);
  console.log(formatTable(["against", "its tokens/s", "our tokens/s", "ratio", "range", "its peak MB"], rows));

  const fastest = withLeastMedian(peers, (one) => one.ratios);
  const detail = own[0]?.detail ?? "";
  const phases = Object.keys(own[0]?.time ?? {}).map((phase) => {
    const milliseconds = 1000 * median(own.map((turn) => (turn.time?.[phase] ?? 0) / turn.seconds.length));
    return `${phase} ${milliseconds.toFixed(1)} ms`;
  });
  console.log(
    `Ours: ${OPTIMIZER_NAMES[optimizer]}, ${detail}. ${speed(own).toFixed(0)} tokens/s; a step is ${phases.join(", ")}.`,
  );
  const counts = own.at(-1)?.counts;
  if (counts) console.log(`A step is ${describeCounts(counts)}.`);
  console.log(
    `Speed: ${median(fastest.ratios).toFixed(2)}x the fastest peer, ${fastest.label} (${fastest.theirs[0]?.detail}).`,
  );
  console.log(
    `Peak memory: ${memory(own)} MB, and ${Math.min(...peers.map((one) => memory(one.theirs)))} MB for the leanest peer.`,
  );
  return { tokensPerSecond: speed(own), device: detail };
}
