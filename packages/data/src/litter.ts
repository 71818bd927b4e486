// What killed commands leave behind. Clearing it is a courtesy, so a failure to do so stops nothing.
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";

const DRAFT_NAME = /^(?:(.*)\.)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tmp$/s;
const ABANDONED_AFTER_MILLISECONDS = 24 * 60 * 60 * 1000;

async function removeDraftsWhere(
  folder: string,
  isLitter: (path: string, stem: string | undefined) => boolean | Promise<boolean>,
): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const match = DRAFT_NAME.exec(name);
    const path = join(folder, name);
    try {
      if (match && (await isLitter(path, match[1]))) await rm(path, { recursive: true, force: true });
    } catch {
      // It is another user's, or has just gone.
    }
  }
}

/** Deletes each `STEM.UUID.tmp` in `folder`. */
export function removeDraftsOf(folder: string, stem: string): Promise<void> {
  return removeDraftsWhere(folder, (_, found) => found === stem);
}

/** Deletes the drafts in `folder` in which nothing has changed for a day. Newer ones may be another process's. */
export function removeAbandonedDrafts(folder: string): Promise<void> {
  return removeDraftsWhere(folder, async (path) => {
    const own = await stat(path);
    const inner = own.isDirectory()
      ? await Promise.all((await readdir(path)).map((name) => stat(join(path, name))))
      : [];
    return [own, ...inner].every(({ ctimeMs }) => Date.now() - ctimeMs > ABANDONED_AFTER_MILLISECONDS);
  });
}
