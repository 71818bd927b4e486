import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import {
  explainingFileErrors,
  InputError,
  isCount,
  removeFolderAtomically,
  removeLeftovers,
  unlessMissing,
  writeFolderAtomically,
} from "@offramp/base";
import { type Damage, findDamage, type Manifest, readManifest, writeManifest } from "./manifest.js";

const STEP_FOLDER: RegExp = /^step-(0|[1-9]\d*)$/;

export interface Checkpoint {
  readonly step: number;
  readonly path: string;
  /** Lower is better. */
  readonly score?: number;
}

interface Entry {
  readonly checkpoint: Checkpoint;
  readonly manifest: Manifest | Damage;
}

/** The checkpoints `folder/step-N/` of one run. Any number of stores may read a folder, but only one may change it. */
export class CheckpointStore {
  readonly #folder: string;
  /** Steps that failed verification. Pruning does not read every byte again, so it has to remember them. */
  readonly #damagedSteps: Set<number> = new Set();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /**
   * Lets `write` fill an empty folder, adds `manifest.json` with checksums, and only then gives the folder its name,
   * replacing any checkpoint of that step. A score that is not finite, as after divergence, counts as none.
   */
  async save(
    step: number,
    write: (temporaryFolder: string) => Promise<void>,
    options: { readonly score?: number } = {},
  ): Promise<Checkpoint> {
    if (!isCount(step)) throw new RangeError(`A checkpoint's step must be a whole number, not ${step}.`);
    const score = Number.isFinite(options.score) ? options.score : undefined;
    const checkpoint = this.#describe(step, score);
    await explainingFileErrors("write", this.#folder, () =>
      removeLeftovers(this.#folder, (name) => STEP_FOLDER.test(name)),
    );
    await writeFolderAtomically(checkpoint.path, async (temporaryFolder) => {
      await write(temporaryFolder);
      await writeManifest(temporaryFolder, step, score);
    });
    this.#damagedSteps.delete(step);
    return checkpoint;
  }

  /** Every checkpoint, damaged or not, from the lowest step up. */
  async list(): Promise<Checkpoint[]> {
    return (await this.#entries()).map((entry) => entry.checkpoint);
  }

  /**
   * Finds a checkpoint and verifies its checksums. "last" and "best" pass over damaged ones, telling `onDamaged`, and
   * give `undefined` if none is left; only a checkpoint with a score can be the best. A step must be there and sound.
   */
  async open(
    which: "last" | "best" | number,
    onDamaged?: (checkpoint: Checkpoint, reason: string) => void,
  ): Promise<Checkpoint | undefined> {
    const entries = await this.#entries();
    if (typeof which === "number") return this.#openStep(which, entries);

    // One whose score cannot be read may have been the best, so the caller hears of it too.
    const unreadable = entries.filter((entry) => typeof entry.manifest === "string");
    for (const entry of which === "last" ? entries.toReversed() : [...unreadable, ...bestFirst(entries)]) {
      const found = await this.#verify(entry);
      if (!found) return entry.checkpoint;
      onDamaged?.(entry.checkpoint, found);
    }
    return undefined;
  }

  /**
   * Of the checkpoints up to step `current`, keeps `current` itself, the `keep` highest and the best, and deletes the
   * rest. One with missing or short files, or that failed to open, is neither among the highest nor the best. Later
   * steps were left by an earlier attempt: they stay, and do not displace any checkpoint of this one.
   */
  async prune({ keep, current }: { readonly keep: number; readonly current: number }): Promise<void> {
    if (!(keep >= 0)) throw new RangeError(`The number of checkpoints to keep must be 0 or more, not ${keep}.`);
    const reached = (await this.#entries()).filter((entry) => entry.checkpoint.step <= current);
    const sound: Entry[] = [];
    for (const entry of reached) {
      const { checkpoint, manifest } = entry;
      if (typeof manifest === "string" || this.#damagedSteps.has(checkpoint.step)) continue;
      if (!(await findDamage(checkpoint.path, manifest, "size"))) sound.push(entry);
    }
    const kept = new Set([...sound.toReversed().slice(0, keep), bestFirst(sound)[0]]);
    for (const entry of reached) {
      if (entry.checkpoint.step !== current && !kept.has(entry)) await removeFolderAtomically(entry.checkpoint.path);
    }
  }

  async #openStep(step: number, entries: readonly Entry[]): Promise<Checkpoint> {
    const entry = entries.find(({ checkpoint }) => checkpoint.step === step);
    const others = entries.filter((other) => other !== entry).map(({ checkpoint }) => checkpoint.step);
    const remedy = others.length > 0 ? `Choose one of these steps: ${others.join(", ")}.` : "There is no other.";
    if (!entry) throw new InputError(`${this.#folder} has no checkpoint of step ${step}. ${remedy}`);
    const found = await this.#verify(entry);
    if (found) throw new InputError(`The checkpoint ${entry.checkpoint.path} is damaged: ${found}. ${remedy}`);
    return entry.checkpoint;
  }

  async #verify({ checkpoint: { step, path }, manifest }: Entry): Promise<Damage | undefined> {
    if (typeof manifest === "string") return manifest;
    const found = (await findDamage(path, manifest, "size")) ?? (await findDamage(path, manifest, "hash"));
    if (found) this.#damagedSteps.add(step);
    else this.#damagedSteps.delete(step);
    return found;
  }

  async #entries(): Promise<Entry[]> {
    const names = await explainingFileErrors("read", this.#folder, () => unlessMissing(readdir(this.#folder)));
    const entries: Entry[] = [];
    for (const name of names ?? []) {
      const step = Number(STEP_FOLDER.exec(name)?.[1]);
      const path = join(this.#folder, name);
      if (!isCount(step) || !(await unlessMissing(stat(path)))?.isDirectory()) continue;
      const manifest = await readManifest(path, step);
      entries.push({
        checkpoint: this.#describe(step, typeof manifest === "string" ? undefined : manifest.score),
        manifest,
      });
    }
    return entries.sort((a, b) => a.checkpoint.step - b.checkpoint.step);
  }

  #describe(step: number, score: number | undefined): Checkpoint {
    const path = join(this.#folder, `step-${step}`);
    return score === undefined ? { step, path } : { step, path, score };
  }
}

/** Those that have a score. Of two with the same, the later step comes first. */
function bestFirst(entries: readonly Entry[]): Entry[] {
  return entries
    .filter(({ checkpoint }) => checkpoint.score !== undefined)
    .sort(({ checkpoint: a }, { checkpoint: b }) => (a.score as number) - (b.score as number) || b.step - a.step);
}
