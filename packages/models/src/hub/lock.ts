// A download passes to another process at once if its holder is killed, and soon if it is suspended. proper-lockfile
// cannot do the first, and the lock of a run's folder is made never to do the second.
import { readFile, rm, stat, utimes, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { hasCode, makeFolder } from "@offramp/base";

const HEARTBEAT_MILLISECONDS = 2000;
const ABANDONED_AFTER_MILLISECONDS = 20_000;

/**
 * Gives the function that releases the lock, or undefined if it is taken. It is there to save work: two processes that
 * clear an abandoned lock at the same moment can both get it, so what it guards must survive that.
 */
export async function tryLock(path: string): Promise<(() => Promise<void>) | undefined> {
  await makeFolder(dirname(path));
  if (await isAbandoned(path)) await rm(path, { force: true });
  try {
    await writeFile(path, `${process.pid} ${hostname()}`, { flag: "wx" });
  } catch (error) {
    if (hasCode(error, "EEXIST")) return undefined;
    throw error;
  }
  const beat = (): Promise<void> => utimes(path, new Date(), new Date()).catch(() => undefined);
  const heartbeat = setInterval(beat, HEARTBEAT_MILLISECONDS);
  return async () => {
    clearInterval(heartbeat);
    await rm(path, { force: true });
  };
}

async function isAbandoned(path: string): Promise<boolean> {
  try {
    if (Math.abs(Date.now() - (await stat(path)).mtimeMs) > ABANDONED_AFTER_MILLISECONDS) return true;
    const [pid, host] = (await readFile(path, "utf8")).split(" ");
    // Signal 0 only asks whether the process exists.
    if (host === hostname()) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return hasCode(error, "ESRCH");
  }
}
