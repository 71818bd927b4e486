import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { formatTable } from "@offramp/terminal";
import type { Assessment } from "@offramp/trainer";
import { formatRange, ratiosOf } from "../statistics.js";
import type { Reply, Turn } from "./replies.js";
import { KINDS, type Kind } from "./requests.js";

/** Drafts may cost this much where they do not pay. */
const LEAST_SPEED_UP = 0.97;

export interface Result {
  readonly name: string;
  /** One for each request. */
  readonly turns: readonly Turn[];
}

export const sumOf = (turns: readonly Turn[], key: keyof Turn): number =>
  turns.reduce((total, turn) => total + turn[key], 0);

/** All the tokens over all the time. */
export const rateOf = (turns: readonly Turn[]): number => sumOf(turns, "tokens") / sumOf(turns, "decodeSeconds");

const rateWithPrompts = (turns: readonly Turn[]): number =>
  (sumOf(turns, "tokens") + turns.length) / (sumOf(turns, "prefillSeconds") + sumOf(turns, "decodeSeconds"));

export function describeReplies(replies: readonly Reply[]): string {
  const count = (ending: Reply["ending"]): number => replies.filter((reply) => reply.ending === ending).length;
  const tokens = (of: "prompt" | "ids"): number => replies.reduce((total, reply) => total + reply[of].length, 0);
  return (
    `${replies.length} replies of ${tokens("ids")} tokens, to prompts of ${tokens("prompt")}: ` +
    `${count("ended")} ended, ${count("looped")} are cut at a repeat and ${count("capped")} at the cap.`
  );
}

export function slowerLine(speedUps: readonly (readonly [name: string, speedUp: number])[]): string {
  const slower = speedUps.filter(([, speedUp]) => speedUp < LEAST_SPEED_UP).map(([name]) => name);
  return `More than ${Math.round(100 * (1 - LEAST_SPEED_UP))}% slower than full: ${slower.join("; ") || "none"}.`;
}

/** The first of `ours` is `full`. `kinds` are those of the requests. */
export function formatResults(kinds: readonly Kind[], ours: readonly Result[], peers: readonly Result[]): string {
  const full = ours[0] as Result;
  const turnsOf = ({ turns }: Result, kind?: Kind): Turn[] => turns.filter((_, at) => !kind || kinds[at] === kind);
  const speedUpOf = (one: Result, kind?: Kind): number => rateOf(turnsOf(one, kind)) / rateOf(turnsOf(full, kind));
  const rates = ({ turns }: Result): number[] => turns.map((turn) => rateOf([turn]));
  const rows = [...ours, ...peers].map((one) => [
    one.name,
    rateOf(one.turns).toFixed(1),
    ...[undefined, ...KINDS].map((kind) => {
      const [tokens, passes] = [sumOf(turnsOf(one, kind), "tokens"), sumOf(turnsOf(one, kind), "passes")];
      return tokens > 0 ? `${speedUpOf(one, kind).toFixed(2)} (${(tokens / passes).toFixed(2)})` : "-";
    }),
    formatRange(ratiosOf(rates(one), rates(full)).filter((ratio) => ratio > 0 && Number.isFinite(ratio))),
    (rateWithPrompts(one.turns) / rateWithPrompts(full.turns)).toFixed(2),
  ]);
  const lines = [
    "Speed-up of decoding against full, and (tokens for a pass):",
    formatTable(["", "tokens/s", "all", ...KINDS, "by request", "with prompts"], rows),
    slowerLine(ours.flatMap((one) => KINDS.map((kind) => [`${one.name}, on ${kind}`, speedUpOf(one, kind)] as const))),
  ];
  if (peers.length === 0) return lines.join("\n");
  const overBest = (one: Result, rate: typeof rateOf): string =>
    (rate(one.turns) / Math.max(...peers.map(({ turns }) => rate(turns)))).toFixed(2);
  const duels = ours.map((one) => [
    one.name,
    (rateOf(one.turns) / rateOf((peers[0] as Result).turns)).toFixed(2),
    overBest(one, rateOf),
    overBest(one, rateWithPrompts),
  ]);
  return [...lines, formatTable(["against llama.cpp", "plain", "its best", "with prompts"], duels)].join("\n");
}

/** What a run's report says of `speculative` at this temperature, beside what was measured here. */
export async function reportedLine(run: string, temperature: number, measured: number): Promise<string | undefined> {
  const text = await readFile(join(run, "assessment.json"), "utf8").catch(() => undefined);
  const speed = text === undefined ? undefined : (JSON.parse(text) as Assessment).speed;
  const said = speed?.modes.find(({ mode }) => mode === "speculative");
  if (!said || speed?.temperature !== temperature) return undefined;
  const range = said.range ? ` (${formatRange(said.range)})` : "";
  return `The run's report says ${said.speedUp.toFixed(2)}${range}, with the ${speed.device}. This measured ${measured.toFixed(2)}.`;
}
