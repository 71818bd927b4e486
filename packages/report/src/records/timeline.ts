// What each rank did in one step, for the report. It is a view, so a run goes on without it.

import { rm } from "node:fs/promises";
import { join } from "node:path";
import { writeFileAtomically } from "@offramp/base";
import { z } from "zod";
import { readView } from "./view-file.js";

export const TIMELINE_FILE = "timeline.json";
const FORMAT_VERSION = 1;

const [index, amount] = [z.int().min(0), z.number().min(0)];
const activitySchema = z.object({
  kind: z.enum(["forward", "backward", "optimizer"]),
  microBatch: index.optional(),
  /** In seconds since the step began. */
  start: amount,
  end: amount,
});
const rankSchema = z.object({
  place: z.object({ tensor: index, data: index, pipeline: index }),
  bytesSent: amount,
  waitSeconds: amount,
  activities: z.array(activitySchema),
});
const timelineSchema = z.object({ step: index, ranks: z.array(rankSchema) });

export type Activity = z.output<typeof activitySchema>;
export type RankTimeline = z.output<typeof rankSchema>;
export type Timeline = z.output<typeof timelineSchema>;

/** Without `ranks`, as when a run has moved to one process, it removes the file. */
export async function writeTimeline(
  folder: string,
  step: number,
  ranks: readonly RankTimeline[] | undefined,
): Promise<void> {
  const path = join(folder, TIMELINE_FILE);
  if (ranks) await writeFileAtomically(path, `${JSON.stringify({ formatVersion: FORMAT_VERSION, step, ranks })}\n`);
  else await rm(path, { force: true });
}

export function readTimeline(folder: string, onNotice?: (message: string) => void): Promise<Timeline | undefined> {
  const path = join(folder, TIMELINE_FILE);
  return readView(path, FORMAT_VERSION, timelineSchema, (problem) =>
    onNotice?.(`${path} is damaged (${problem}), so the report lacks that timeline. Restore the file or delete it.`),
  );
}
