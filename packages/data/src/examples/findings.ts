// What only all the records together show.

import { InputError } from "@offramp/base";
import { listQuoted, listSome } from "../common/messages.js";
import { checkAmbiguity } from "./ambiguity.js";
import type { ExampleOptions } from "./record.js";

/** How many records have something, and what is said of the first few. */
export interface Tally {
  count: number;
  readonly first: string[];
}

/** Of some files. It is plain JSON, which is cached with their examples. */
export interface Findings {
  /** How many have examples, and how many were parsed. */
  readonly records: number;
  readonly parsed: number;
  readonly spelling: Tally;
  readonly unprompted: Tally;
  readonly skipped: Tally;
  readonly leftOut: readonly string[];
  /** The names of the fields that sort records into kinds. */
  readonly kinds: readonly string[];
}

const SHOWN = 3;

export const noTally = (): Tally => ({ count: 0, first: [] });

export function tally(records: Tally, said: string, count: number = 1): void {
  records.count += count;
  if (records.first.length < SHOWN) records.first.push(said);
}

/** Refuses the data, or says once what was left out of it. Gives how many records were skipped. */
export function judge(all: readonly Findings[], kindRows: Float64Array, options: ExampleOptions): number {
  const { specialTokens, onNotice } = options;
  const records = all.reduce((sum, { records }) => sum + records, 0);
  const [spelling, unprompted, skipped] = (["spelling", "unprompted", "skipped"] as const).map((kind) => ({
    count: all.reduce((sum, findings) => sum + findings[kind].count, 0),
    first: all.flatMap((findings) => findings[kind].first),
  })) as [Tally, Tally, Tally];
  const namesOf = (kind: "leftOut" | "kinds"): string[] => [...new Set(all.flatMap((findings) => findings[kind]))];
  const listed = ({ first, count }: Tally): string => listSome(first, SHOWN, count);
  if (unprompted.count === records)
    throw new InputError(
      `Every prompt is empty, from ${unprompted.first[0]} on. Name the prompts' column with \`promptField\`.`,
    );
  checkAmbiguity(kindRows, namesOf("kinds"), records);
  if (2 * spelling.count > records && specialTokens === undefined) {
    throw new InputError(
      `${spelling.count} of ${records} records spell a special token, such as ${spelling.first[0]}. Give \`specialTokens\` tokens if that means ` +
        "the token, with `format` completion if the prompts are laid out already, or `specialTokens` text if it is only text.",
    );
  }
  if (spelling.count > 0 && specialTokens === undefined)
    onNotice?.(`${spelling.count} of ${records} records spell a special token, which stays text: ${listed(spelling)}.`);
  if (unprompted.count > 0)
    onNotice?.(`${unprompted.count} of ${records} records have an empty prompt: ${listed(unprompted)}.`);
  const leftOut = namesOf("leftOut");
  if (leftOut.length > 0) onNotice?.(`Left out of the examples: ${listQuoted(leftOut)}.`);
  if (skipped.count > 0) onNotice?.(`Bad records skipped: ${skipped.count}, such as ${skipped.first[0]}`);
  return skipped.count;
}
