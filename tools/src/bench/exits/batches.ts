import { formatTable } from "@offramp/terminal";
import { interleave } from "../interleave.js";
import { formatRange, median, ratiosOf } from "../statistics.js";
import type { Reply, Writer } from "./replies.js";
import { slowerLine, sumOf } from "./report.js";

const SIZES: readonly number[] = [2, 4, 8, 16, 32];

/** Replies are cut this short, so that a batch stays full. Their starts also have the least to copy from. */
export const BATCH_TOKENS: number = 48;

/** Prompts wait for nothing in a pass this long, so a batch's replies start together and only decoding is timed. */
export const WHOLE_PROMPTS: number = 8192;

async function rateOfBatch(writer: Writer, size: number, round: number): Promise<number> {
  const { replies } = writer;
  const batch = Array.from({ length: size }, (_, at) => replies[(round * size + at) % replies.length] as Reply);
  const written = await Promise.all(
    batch.map(async (reply) => ({ ...(await writer.write(reply)), at: performance.now() })),
  );
  const start = Math.min(...written.map(({ at, decodeSeconds }) => at / 1000 - decodeSeconds));
  return sumOf(written, "tokens") / (performance.now() / 1000 - start);
}

/** Times the writers against the first of them, on each size of batch that the requests can fill. */
export async function compareBatches(writers: readonly Writer[], rounds: number): Promise<string> {
  const [full, ...others] = writers as [Writer, ...Writer[]];
  const rows: string[][] = [];
  const speedUps: [string, number][] = [];
  for (const size of SIZES.filter((one) => one <= full.replies.length)) {
    const [plain = [], ...rates] = await interleave(writers, rounds, (one, round) => rateOfBatch(one, size, round));
    const cells = others.map(({ name }, at) => {
      const ratios = ratiosOf(rates[at] as number[], plain);
      speedUps.push([`${name}, with ${size} at once`, median(ratios)]);
      return `${median(ratios).toFixed(2)} (${formatRange(ratios)})`;
    });
    rows.push([String(size), median(plain).toFixed(1), ...cells]);
  }
  const table = formatTable(["at once", "full's tokens/s", ...others.map(({ name }) => name)], rows);
  return `${table}\n${slowerLine(speedUps)}`;
}
