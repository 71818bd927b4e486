import { formatCount } from "@offramp/base";
import type { GeneratedToken, Generation } from "@offramp/text-generation";

/** Text to show. That of a prompt has no source. */
export interface Piece {
  readonly text: string;
  readonly source?: GeneratedToken["source"] | undefined;
}

/** ANSI's green, cyan, blue and yellow. */
const COLOURS: Partial<Record<GeneratedToken["source"], number>> = { draft: 32, lookup: 36, forced: 34, early: 33 };

const hasStyles = (): boolean => !process.env.NO_COLOR && process.env.TERM !== "dumb";

/** For a terminal. */
export function coloured({ text, source }: Piece): string {
  const colour = source && COLOURS[source];
  return colour && hasStyles() ? `\x1b[${colour}m${text}\x1b[39m` : text;
}

export const dimmed = (text: string): string => (hasStyles() ? `\x1b[2m${text}\x1b[22m` : text);

export function describeSpeed({ tokens, promptTokens, stats }: Generation): string {
  const rate = (count: number, seconds: number): string =>
    count > 0 && seconds > 0 ? ` (${formatCount(Math.round(count / seconds))}/s)` : "";
  const early = tokens.filter(({ source }) => source === "early").length;
  return [
    `tokens read: ${promptTokens}${rate(promptTokens - stats.reusedTokens, stats.prefillSeconds)}`,
    `written: ${tokens.length}${rate(tokens.length - 1, stats.decodeSeconds)}`,
    ...(stats.drafted > 0 ? [`drafts kept: ${stats.accepted} of ${stats.drafted}`] : []),
    ...(early > 0 ? [`from exits: ${early}`] : []),
  ].join(", ");
}
