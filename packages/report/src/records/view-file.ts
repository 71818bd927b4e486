import { existsSync } from "node:fs";
import { checkFormatVersion, readJsonFile } from "@offramp/base";
import { z } from "zod";

const versionSchema = z.object({ formatVersion: z.int().min(1) });

/**
 * Reads a file that a run can make again. One that is missing counts as none. So does one that is damaged, after
 * `onDamage` has heard what is wrong with it. One of a newer version is refused.
 */
export async function readView<View>(
  path: string,
  version: number,
  schema: z.ZodType<View>,
  onDamage: (problem: string) => void,
): Promise<View | undefined> {
  if (!existsSync(path)) return undefined;
  const json = await readJsonFile(path).catch((error: Error) => error);
  const header = versionSchema.safeParse(json);
  if (header.success) checkFormatVersion(path, header.data.formatVersion, version);
  const { data, error } = header.success ? schema.safeParse(json) : header;
  const issue = error?.issues[0];
  if (json instanceof Error) onDamage(((json.cause ?? json) as Error).message);
  else if (issue) onDamage([z.core.toDotPath(issue.path), issue.message].filter(Boolean).join(": "));
  return data;
}
