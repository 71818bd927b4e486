import { formatTable } from "@offramp/terminal";
import { formatRange, median, ratiosOf, withLeastMedian } from "../statistics.js";
import { MEASURES, type Measure } from "./entrants.js";
import type { Race, Scaling, Timing } from "./measure.js";
import type { Replies } from "./protocol.js";
import { NEW_TOKENS, PREFILL_TOKENS, REQUEST_COUNTS, ROW_COUNTS } from "./workload.js";

type Target = readonly ["at least" | "at most" | "under", number];

interface Figure {
  readonly name: string;
  /** One for each round. */
  readonly values: readonly number[];
  readonly target?: Target;
}

const TOKENS: Readonly<Record<Measure, number>> = { decode: NEW_TOKENS, prefill: PREFILL_TOKENS };
const SPEED_TARGETS: Readonly<Record<Measure, Target>> = { decode: ["at least", 1.1], prefill: ["at least", 1] };
const BANDWIDTH_TARGET: Target = ["at least", 0.6];
const ROW_TARGETS: Readonly<Record<number, Target>> = { 4: ["at most", 1.3] };
const REQUESTS_TARGET: Target = ["at least", 4];
const CALLS_TARGET: Target = ["under", 0.1];

function tokensPerSecond({ seconds }: Timing, measure: Measure): number[] {
  return seconds[measure].map((time) => TOKENS[measure] / time);
}

function speedTable(timings: readonly Timing[], ours: Timing | undefined): string {
  const header = MEASURES.flatMap((measure) => [`${measure} tokens/s`, "range", "ours / it"]);
  const rows = timings.map((timing) => [
    timing.entrant.name,
    ...MEASURES.flatMap((measure) => {
      const speeds = tokensPerSecond(timing, measure);
      const lead = ours && ours !== timing ? median(ratiosOf(tokensPerSecond(ours, measure), speeds)).toFixed(2) : "-";
      return [median(speeds).toFixed(0), formatRange(speeds, 0), lead];
    }),
  ]);
  return formatTable(["contender", ...header], rows);
}

function setUpLines({ entrant, ready, settings }: Timing): string[] {
  const chosen = (entrant.choices.length > 0 ? MEASURES : []).map((measure) => {
    const pairs = Object.entries(settings[measure]).map(([name, value]) => `${name}=${value}`);
    return `  ${measure}: ${pairs.join(" ")}`;
  });
  const weights = ready.weightBytes ? `, ${(ready.weightBytes / 1e6).toFixed(1)} MB of weights for a token` : "";
  return [`${entrant.name}: ${ready.device}${weights}`, ...chosen];
}

function bandwidthLine({ bandwidth }: Race): string {
  const rates = bandwidth.map(({ bytesPerSecond }) => bytesPerSecond / 1e9);
  const best = bandwidth[rates.indexOf(Math.max(...rates))];
  const method = `${best?.streams} streams a thread and prefetch ${best?.prefetchBytes} bytes ahead`;
  return `memory: ${median(rates).toFixed(1)} GB/s (${formatRange(rates, 1)}), at its best with ${method}`;
}

function raceFigures(ours: Timing, { timings, bandwidth }: Race): Figure[] {
  const peers = timings.filter(({ entrant }) => entrant.role === "llama.cpp");
  const againstPeers = (peers.length > 0 ? MEASURES : []).map((measure) => {
    const figures = peers.map((peer) => ({
      name: `${measure} speed / ${peer.entrant.name}'s`,
      values: ratiosOf(peer.seconds[measure], ours.seconds[measure]),
      target: SPEED_TARGETS[measure],
    }));
    return withLeastMedian(figures, ({ values }) => values);
  });
  const streamed = tokensPerSecond(ours, "decode").map((speed) => speed * (ours.ready.weightBytes ?? Number.NaN));
  const available = bandwidth.map(({ bytesPerSecond }) => bytesPerSecond);
  const share = { name: "share of the bandwidth", values: ratiosOf(streamed, available), target: BANDWIDTH_TARGET };
  return [...againstPeers, share];
}

function scalingFigures({ rowSeconds, requests, callShares }: Scaling): Figure[] {
  const [oneRow = [], ...moreRows] = rowSeconds;
  const rowCosts = ROW_COUNTS.slice(1).map((count, index) => ({
    name: `cost of ${count} rows / 1`,
    values: ratiosOf(moreRows[index] ?? [], oneRow),
    target: ROW_TARGETS[count],
  }));
  const [alone = [], together = []] = requests;
  const [, count = 1] = REQUEST_COUNTS;
  const gain = (secondsOf: (reply: Replies["requests"]) => number): number[] =>
    ratiosOf(alone.map(secondsOf), together.map(secondsOf)).map((ratio) => count * ratio);
  return [
    ...rowCosts,
    { name: `tokens/s of ${count} requests / 1`, values: gain(({ seconds }) => seconds), target: REQUESTS_TARGET },
    {
      name: "the same without prefill",
      values: gain(({ seconds, firstTokenSeconds }) => seconds - Math.max(...firstTokenSeconds)),
    },
    { name: "share outside kernels", values: callShares, target: CALLS_TARGET },
  ];
}

function figureRow({ name, values, target }: Figure): string[] {
  const value = median(values);
  const cells = [name, value.toFixed(3), formatRange(values)];
  if (!target) return cells;
  const [relation, bound] = target;
  const met = { "at least": value >= bound, "at most": value <= bound, under: value < bound }[relation];
  return [...cells, `${relation} ${bound}`, met ? "met" : "MISSED"];
}

/** `scaling` is there whenever ours has run. */
export function formatReport(race: Race, scaling: Scaling | undefined): string {
  const ours = race.timings.find(({ entrant }) => entrant.role === "ours");
  const parts = [[...race.timings.flatMap(setUpLines), bandwidthLine(race)].join("\n"), speedTable(race.timings, ours)];
  if (ours && scaling) {
    const figures = [...raceFigures(ours, race), ...scalingFigures(scaling)];
    parts.push(formatTable(["ours", "median", "range", "target", "result"], figures.map(figureRow)));
  }
  return parts.join("\n\n");
}
