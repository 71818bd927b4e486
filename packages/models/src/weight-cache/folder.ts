// The folder of packed weights. Its files are only ever added whole and unlinked, and a mapping outlives its file's
// name, so processes share it without locks.
import type { Stats } from "node:fs";
import { lstat, mkdir, readdir, rm, stat, statfs, utimes } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { defaultCacheDir, InputError, makeFolder, replaceFile } from "@offramp/base";

const LIMIT_VARIABLE = "OFFRAMP_WEIGHT_CACHE_GB";
const DEFAULT_LIMIT = { bytes: 20e9, shareOfRoom: 1 / 4 } as const;
const LEFT_FREE_BYTES = 1e9;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** An entry or a source's hash, or the draft of either. Nothing else is ever deleted. */
const OWN_NAME = /^\.?[0-9a-f-]{32,}\.(packed|source)(\.partial-[0-9a-f]+)?$/;

/**
 * Linux's numbers for NFS, SMB, CIFS, SMB2, AFS, Ceph, Lustre, GPFS, BeeGFS and FUSE. There another machine can delete
 * a file from under its mapping.
 */
const REMOTE_FILE_SYSTEMS: readonly number[] = [
  0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x5346414f, 0x00c36400, 0x0bd00bd0, 0x47504653, 0x19830326, 0x65735546,
];

export interface CachedFile {
  readonly name: string;
  readonly bytes: number;
  readonly usedAt: number;
}

export const bytesIn = (files: readonly { bytes: number }[]): number =>
  files.reduce((sum, { bytes }) => sum + bytes, 0);

/** Whether nobody but this user can have written it. Windows leaves that to the profile's own permissions. */
export const isPrivate = ({ uid, mode }: Stats): boolean =>
  !process.geteuid || (uid === process.geteuid() && (mode & 0o022) === 0);

function statedLimit(): number | undefined {
  const text = process.env[LIMIT_VARIABLE]?.trim();
  if (!text) return undefined;
  if (/^\d*\.?\d+$/.test(text)) return Number(text) * 1e9;
  throw new InputError(`${LIMIT_VARIABLE} is "${text}". Give a number of gigabytes, or 0 to cache no weights.`);
}

export class CacheFolder {
  readonly path: string;
  readonly #statedLimit: number | undefined = statedLimit();
  /** What this load has used or written, and so never evicts. */
  readonly #inUse: Set<string> = new Set();

  constructor(cacheDir: string = defaultCacheDir()) {
    this.path = resolve(cacheDir, "packed-weights");
  }

  /** Makes the folder if need be, and says why it cannot be used, if so. */
  async problem(): Promise<string | undefined> {
    if (this.#statedLimit === 0) return `${LIMIT_VARIABLE} is 0`;
    const remedy = "Choose another with `cacheDir` or XDG_CACHE_HOME";
    try {
      await makeFolder(dirname(this.path));
      // It may be there already, and otherwise the next line fails.
      await mkdir(this.path, { mode: 0o700 }).catch(() => {});
      if (!isPrivate(await stat(this.path))) return `another user can write to ${this.path}. ${remedy}`;
      const isRemote = process.platform === "linux" && REMOTE_FILE_SYSTEMS.includes((await statfs(this.path)).type);
      return isRemote ? `${this.path} is not on a local disk. ${remedy}` : undefined;
    } catch {
      return `${this.path} cannot be made. ${remedy}`;
    }
  }

  async names(): Promise<string[]> {
    return (await readdir(this.path).catch(() => [])).filter((name) => OWN_NAME.test(name));
  }

  /** The least recently used first. */
  async files(): Promise<CachedFile[]> {
    const describe = async (name: string): Promise<CachedFile[]> => {
      const status = await lstat(join(this.path, name)).catch(() => undefined);
      return status ? [{ name, bytes: status.size, usedAt: status.mtimeMs }] : [];
    };
    const files = await Promise.all((await this.names()).map(describe));
    return files.flat().sort((one, other) => one.usedAt - other.usedAt);
  }

  async #freeBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.path);
    return bavail * bsize;
  }

  /** The most that it may hold, given that it holds `held` bytes. */
  async limit(held: number): Promise<number> {
    const room = held + (await this.#freeBytes());
    const wanted = this.#statedLimit ?? Math.min(DEFAULT_LIMIT.bytes, room * DEFAULT_LIMIT.shareOfRoom);
    return Math.max(0, Math.floor(Math.min(wanted, room - LEFT_FREE_BYTES)));
  }

  async markUsed(name: string): Promise<void> {
    this.#inUse.add(name);
    const now = new Date();
    // A read-only cache still serves.
    await utimes(join(this.path, name), now, now).catch(() => {});
  }

  /** Whether it is gone. Windows may keep a file that a process has mapped. */
  remove(name: string): Promise<boolean> {
    return rm(join(this.path, name), { force: true }).then(
      () => true,
      () => false,
    );
  }

  async #makeRoom(bytes: number): Promise<boolean> {
    const files = await this.files();
    let held = bytesIn(files);
    const most = (await this.limit(held)) - bytes;
    if (bytesIn(files.filter(({ name }) => this.#inUse.has(name))) > most) return false;
    for (const file of files) {
      const isDraft = file.name.startsWith(".");
      const goes = isDraft ? Date.now() - file.usedAt > ABANDONED_AFTER_MS : held > most && !this.#inUse.has(file.name);
      if (goes && (await this.remove(file.name))) held -= file.bytes;
    }
    // A deleted file takes up the disk for as long as it is mapped.
    return held <= most && (await this.#freeBytes()) - bytes >= LEFT_FREE_BYTES;
  }

  /** Adds a file if there is room for it. Any failure only means that it is not cached. */
  async add(name: string, parts: readonly NodeJS.ArrayBufferView[]): Promise<void> {
    const bytes = parts.reduce((sum, { byteLength }) => sum + byteLength, 0);
    try {
      if ((await this.problem()) || !(await this.#makeRoom(bytes))) return;
      // Of two processes that write it at once, the later removes the other's draft. Their bytes are the same.
      await replaceFile(join(this.path, name), async (file) => {
        await file.chmod(0o600);
        // In one call, since Linux gives a file's pages in memory the size of its writes, up to a huge page.
        if ((await file.writev([...parts])).bytesWritten !== bytes) throw new Error("the disk is full");
      });
    } catch {}
    this.#inUse.add(name);
  }
}
