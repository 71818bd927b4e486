import { randomBytes } from "node:crypto";
import { copyFile, link, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { makeFolder, move, readJsonFile } from "@offramp/base";
import { z } from "zod";

const treeSchema = z.object({ format_version: z.literal(1), files: z.record(z.string(), z.unknown()) });

export function isCommit(text: unknown): text is string {
  return typeof text === "string" && /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}

/** Undefined if there is no such file, or only a link to one that has gone. */
export async function sizeOf(path: string): Promise<number | undefined> {
  return (await stat(path).catch(() => undefined))?.size;
}

/**
 * One model's part of the cache, laid out as huggingface_hub does it:
 *
 *     models--OWNER--NAME/blobs/ETAG               a file's content
 *     models--OWNER--NAME/snapshots/COMMIT/FILE    a link to the blob
 *     models--OWNER--NAME/refs/REVISION            the commit
 *     models--OWNER--NAME/.no_exist/COMMIT/FILE    empty: the commit has no such file
 *     models--OWNER--NAME/trees/COMMIT.json        every file of the commit, which only Python writes
 *
 * Callers check the names that they pass.
 */
export class RepositoryCache {
  readonly #name: string;

  constructor(
    readonly root: string,
    repository: string,
  ) {
    this.#name = `models--${repository.replace("/", "--")}`;
  }

  blob(etag: string): string {
    return join(this.root, this.#name, "blobs", etag);
  }

  /** Not Python's `ETAG.lock`, which it holds with flock. Node has no flock, so the two keep their drafts apart. */
  lock(etag: string): string {
    return join(this.root, ".locks", this.#name, `${etag}.offramp-lock`);
  }

  draft(etag: string): string {
    return `${this.blob(etag)}.offramp.incomplete`;
  }

  snapshot(commit: string): string {
    return join(this.root, this.#name, "snapshots", commit);
  }

  async commitOf(revision: string): Promise<string | undefined> {
    if (isCommit(revision)) return revision;
    const commit = (await readFile(this.#ref(revision), "utf8").catch(() => "")).trim();
    return isCommit(commit) ? commit : undefined;
  }

  async setCommit(revision: string, commit: string): Promise<void> {
    if ((await this.commitOf(revision)) === commit) return;
    await this.#publish(this.#ref(revision), (temporary) => writeFile(temporary, commit));
  }

  async addToSnapshot(commit: string, name: string, etag: string): Promise<void> {
    const [blob, path] = [this.blob(etag), join(this.snapshot(commit), name)];
    // Windows allows symbolic links only to some users, and FAT has no links at all.
    await this.#publish(path, (temporary) =>
      symlink(relative(dirname(path), blob), temporary)
        .catch(() => link(blob, temporary))
        .catch(() => copyFile(blob, temporary)),
    );
  }

  /** Whether the cache records that the commit has no such file. */
  async lacks(commit: string, name: string): Promise<boolean> {
    if ((await sizeOf(this.#absence(commit, name))) !== undefined) return true;
    const json = await readJsonFile(join(this.root, this.#name, "trees", `${commit}.json`)).catch(() => undefined);
    const files = treeSchema.safeParse(json).data?.files;
    return files !== undefined && !Object.hasOwn(files, name);
  }

  async recordAbsence(commit: string, name: string): Promise<void> {
    if (!(await this.lacks(commit, name)))
      await this.#publish(this.#absence(commit, name), (path) => writeFile(path, ""));
  }

  #absence(commit: string, name: string): string {
    return join(this.root, this.#name, ".no_exist", commit, name);
  }

  #ref(revision: string): string {
    return join(this.root, this.#name, "refs", revision);
  }

  /** Unlike `writeFileAtomically`, it allows several writers at once, and replaces a link instead of following it. */
  async #publish(path: string, create: (temporary: string) => Promise<void>): Promise<void> {
    const temporary = `${path}.${randomBytes(6).toString("hex")}.incomplete`;
    await makeFolder(dirname(path));
    try {
      await create(temporary);
      await move(temporary, path);
    } finally {
      await rm(temporary, { force: true });
    }
  }
}
