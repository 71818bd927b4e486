import { checkFormatVersion, readJsonFile } from "@offramp/checkpoint/internal";
import { z } from "zod";

const versionSchema = z.object({ formatVersion: z.int().min(1) });

/** Reads a file that a run can make again. One that is missing or damaged counts as none, but a newer one is refused. */
export async function readView<View>(
  path: string,
  version: number,
  schema: z.ZodType<View>,
): Promise<View | undefined> {
  const json = await readJsonFile(path).catch(() => undefined);
  const found = versionSchema.safeParse(json).data?.formatVersion;
  if (found === undefined) return undefined;
  checkFormatVersion(path, found, version);
  return schema.safeParse(json).data;
}
