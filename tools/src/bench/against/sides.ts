// The two processes of `pnpm bench against`, what they say, and how their speeds are compared.
import { fileURLToPath } from "node:url";
import type { Generation, GeneratorOptions } from "@offramp/text-generation";
import type { FinetuningSettings } from "@offramp/trainer";
import { ROOT } from "../../workspace.js";
import { Contender } from "../contender.js";
import { interleave } from "../interleave.js";
import { median, medianInterval, ratiosOf } from "../statistics.js";

export type Job =
  | { readonly kind: "generate"; readonly model: string; readonly options: GeneratorOptions }
  | { readonly kind: "train"; readonly settings: FinetuningSettings };

/** A side's first line. */
export interface Opening {
  readonly device: string;
}

/** In place of any answer: the message of an `InputError`. */
export interface Refusal {
  readonly refusal: string;
}

/** Its answer to a prompt and options. Both times are the caller's own. */
export type Written = Generation & { readonly seconds: number; readonly secondsAfterFirst: number };

/** Its answer to any request while it trains. */
export interface Step {
  /** By head. */
  readonly losses: Readonly<Record<string, number>>;
  readonly gradNorm: number;
  readonly seconds: number;
}

export type Sides = readonly [earlier: Contender, ours: Contender];

/** One model's comparison: what it is given, and the rows that it adds to the tables. */
export interface Comparison {
  /** The folder of the earlier checkout. */
  readonly earlier: string;
  readonly model: { readonly folder: string; readonly layers: number; readonly isBert: boolean };
  readonly threads: number;
  /** Default: as many as fit in each measurement's time. */
  readonly rounds: number | undefined;
  readonly results: Result[];
  readonly speeds: string[][];
}

export interface Result {
  readonly label: string;
  /** Of log-probabilities or of losses. */
  readonly largestDifference: number;
  readonly detail: string;
  readonly failure: string | undefined;
}

const EARLIER = "the earlier side";

class EarlierRefusal extends Error {}

/** The side's next line, after any request. It throws if that is a refusal. */
export async function ask<Reply extends object>(side: Contender, request?: unknown): Promise<Reply> {
  const reply = await (request === undefined ? side.read<Reply | Refusal>() : side.ask<Reply | Refusal>(request));
  if (!("refusal" in reply)) return reply;
  throw new (side.label === EARLIER ? EarlierRefusal : Error)(`${side.label} refuses it: ${reply.refusal}`);
}

/** What the earlier side refuses is left out, and named. What only ours refuses is an error. */
export async function unlessRefused(label: string, compare: () => Promise<void>): Promise<void> {
  try {
    await compare();
  } catch (error) {
    if (!(error instanceof EarlierRefusal)) throw error;
    console.log(`Leaving out ${label}, since ${error.message}`);
  }
}

/** Starts a job on both checkouts, one after the other, because an engine times some passes as it loads. */
export async function withSides(
  { earlier }: Comparison,
  label: string,
  jobOf: (side: string) => Job,
  use: (sides: Sides) => Promise<void>,
): Promise<void> {
  const script = fileURLToPath(new URL("side-ours.js", import.meta.url));
  const started: Contender[] = [];
  const start = async (name: string, checkout: string): Promise<Contender> => {
    const side = new Contender(name, [process.execPath, script, checkout, JSON.stringify(jobOf(name))]);
    started.push(side);
    console.error(`  ${label}, ${name}: ${(await ask<Opening>(side)).device}`);
    return side;
  };
  try {
    await unlessRefused(label, async () => use([await start(EARLIER, earlier), await start("our side", ROOT)]));
  } finally {
    await Promise.all(started.map((side) => side.close()));
  }
}

/** NaN if the lengths differ, or a number is missing. */
export function largestDifference(one: readonly number[], other: readonly number[]): number {
  if (one.length !== other.length) return Number.NaN;
  return one.reduce((largest, value, at) => Math.max(largest, Math.abs(value - (other[at] ?? Number.NaN))), 0);
}

/** The heads of early exit: two where the model is deep enough, so that tokens wait at different depths. */
export function exitsOf(layers: number): number[] {
  return [...new Set([Math.floor(0.75 * layers), layers - 1])];
}

const LEAST_ROUNDS = 12;
const LEAST_RATIO = 0.97;

export const SPEED_COLUMNS: readonly string[] = [
  "turn",
  "earlier ms",
  "our ms",
  "speed-up",
  "95% interval",
  "rounds",
  "within 3% or better",
];

/** Adds a row to `speeds`. The sides must be warm, and `takeTurn` gives the seconds of the same work on either. */
export async function compareSpeeds(
  { rounds, speeds }: Comparison,
  sides: Sides,
  { label, seconds }: { label: string; seconds: number },
  takeTurn: (side: Contender) => Promise<number>,
): Promise<void> {
  const [earlier, ours]: [number[], number[]] = [[], []];
  const end = performance.now() + 1000 * seconds;
  while (ours.length < (rounds ?? LEAST_ROUNDS) || (!rounds && performance.now() < end)) {
    // Two rounds at a time, so that each side goes first as often.
    const [theirTurns = [], ourTurns = []] = await interleave(sides, rounds ?? 2, takeTurn);
    earlier.push(...theirTurns);
    ours.push(...ourTurns);
  }
  const ratios = ratiosOf(earlier, ours);
  const interval = medianInterval(ratios);
  const [low, high] = interval ?? [0, Number.POSITIVE_INFINITY];
  speeds.push([
    label,
    ...[earlier, ours].map((turns) => (1000 * median(turns)).toFixed(1)),
    median(ratios).toFixed(3),
    interval?.map((bound) => bound.toFixed(3)).join("-") ?? "-",
    String(ratios.length),
    low >= LEAST_RATIO ? "yes" : high < LEAST_RATIO ? "NO" : "unsure",
  ]);
}
