/** What is calibrated on, and what the report is measured on. */
export interface Text {
  readonly calibration: readonly Int32Array[];
  readonly heldOut: readonly Int32Array[];
}

/** For a chat template that writes the date, so that a job's tokens do not depend on the day. */
export const TEMPLATE_DATE = "2025-06-01T12:00:00";

export const tokensIn = (sequences: readonly Int32Array[]): number =>
  sequences.reduce((sum, { length }) => sum + length, 0);

/** The first sequences, with at most `tokens` in all. None is cut to a single token, which would predict nothing. */
export function firstTokens(sequences: Iterable<Int32Array>, tokens: number): Int32Array[] {
  const taken: Int32Array[] = [];
  let room = Math.floor(tokens);
  for (const sequence of sequences) {
    if (room < 2) break;
    taken.push(sequence.slice(0, room));
    room -= sequence.length;
  }
  return taken;
}
