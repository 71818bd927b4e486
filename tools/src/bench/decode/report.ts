import { formatTable } from "@offramp/terminal";
import { formatRange, median, ratiosOf } from "../statistics.js";
import type { Decoder } from "./decoder.js";
import { MEASURES, type Measure } from "./entrants.js";
import type { Scaling } from "./measure.js";
import type { Bandwidth, Description, Replies } from "./protocol.js";
import { REQUEST_COUNTS, ROW_COUNTS } from "./workload.js";

export interface Result {
  readonly decoder: Decoder;
  readonly description: Description;
  readonly bits: number;
  /** If `pnpm bench quality` has measured it. */
  readonly divergence: number | undefined;
  /** Tokens a second, in each round. */
  readonly speeds: Readonly<Record<Measure, number[]>>;
}

const withRange = (values: readonly number[], digits: number = 2): string =>
  `${median(values).toFixed(digits)} (${formatRange(values, digits)})`;

function setUpLines({ decoder: { entrant, settings }, description }: Result): string[] {
  const chosen = (entrant.choices.length > 0 ? MEASURES : []).map((measure) => {
    const pairs = Object.entries(settings[measure]).map(([name, value]) => `${name}=${value}`);
    return `  ${measure}: ${pairs.join(" ")}`;
  });
  return [`${entrant.name}: ${description.device}`, ...chosen];
}

function bandwidthLine(bandwidth: readonly Bandwidth[]): string {
  const rates = bandwidth.map(({ bytesPerSecond }) => bytesPerSecond / 1e9);
  const best = bandwidth[rates.indexOf(Math.max(...rates))];
  const method = `${best?.streams} streams a thread and prefetch ${best?.prefetchBytes} bytes ahead`;
  return `memory: ${withRange(rates, 1)} GB/s, at its best with ${method}`;
}

function speedTable(results: readonly Result[], bandwidth: readonly Bandwidth[]): string {
  const available = bandwidth.map(({ bytesPerSecond }) => bytesPerSecond);
  const rows = results.map(({ decoder, description, bits, divergence, speeds }) => {
    const read = speeds.decode.map((speed) => speed * description.weightBytes);
    return [
      decoder.label,
      bits.toFixed(2),
      divergence?.toFixed(4) ?? "-",
      ...MEASURES.map((measure) => withRange(speeds[measure], 1)),
      (median(read) / 1e9).toFixed(1),
      `${(100 * median(ratiosOf(read, available))).toFixed(0)}%`,
    ];
  });
  const speedTitles = MEASURES.map((measure) => `${measure} tokens/s`);
  return formatTable(["entrant", "bits", "divergence", ...speedTitles, "weights GB/s", "of the memory's"], rows);
}

function compareDivergences(own: number | undefined, peer: number | undefined): string {
  if (own === undefined || peer === undefined) return "-";
  return `${(own / peer).toFixed(2)}, ${own <= peer ? "no greater" : "greater"}`;
}

export function formatReport(results: readonly Result[], bandwidth: readonly Bandwidth[]): string {
  const ours = results.filter(({ decoder }) => decoder.entrant.isOurs);
  const duels = results
    .filter((result) => !ours.includes(result))
    .flatMap((peer) =>
      ours.map((own) => [
        own.decoder.label,
        peer.decoder.label,
        ...MEASURES.map((measure) => withRange(ratiosOf(own.speeds[measure], peer.speeds[measure]))),
        compareDivergences(own.divergence, peer.divergence),
      ]),
    );
  const parts = [[...results.flatMap(setUpLines), bandwidthLine(bandwidth)].join("\n"), speedTable(results, bandwidth)];
  if (duels.length > 0) parts.push(formatTable(["ours", "over", ...MEASURES, "divergence"], duels));
  if (results.some(({ divergence }) => divergence === undefined))
    parts.push("Run `pnpm bench quality` with the same arguments first, to fill in the divergences.");
  return parts.join("\n\n");
}

export function formatScaling(name: string, { rowSeconds, requests, callShares }: Scaling): string {
  const [oneRow = [], ...moreRows] = rowSeconds;
  const [alone = [], together = []] = requests;
  const [, count = 1] = REQUEST_COUNTS;
  const gain = (secondsOf: (reply: Replies["requests"]) => number): number[] =>
    ratiosOf(alone.map(secondsOf), together.map(secondsOf)).map((ratio) => count * ratio);
  const figures: (readonly [string, readonly number[]])[] = [
    ...moreRows.map((seconds, at) => [`cost of ${ROW_COUNTS[at + 1]} rows / 1`, ratiosOf(seconds, oneRow)] as const),
    [`tokens/s of ${count} requests / 1`, gain(({ seconds }) => seconds)],
    ["the same without prefill", gain(({ seconds, firstTokenSeconds }) => seconds - Math.max(...firstTokenSeconds))],
    ["share outside kernels", callShares],
  ];
  return formatTable(
    [name, "median (range)"],
    figures.map(([title, values]) => [title, withRange(values)]),
  );
}
