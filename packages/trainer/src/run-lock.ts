import { type FolderLock, lockFolder } from "@offramp/checkpoint";
import type { RunHooks } from "./run.js";
import { checkIsNoFile } from "./run-folder.js";

/** A run's hold on its folder: from before it reads what is there until it ends, through any restarts of its ranks. */
export class RunLock {
  #held: FolderLock | undefined;

  constructor(private readonly hooks: Pick<RunHooks, "signal" | "onNotice">) {}

  async take(folder: string): Promise<void> {
    if (this.#held) return this.#held.check();
    checkIsNoFile(folder);
    const { signal, onNotice } = this.hooks;
    const onWait = (seconds: number): void =>
      onNotice?.(`${folder} is locked from another machine. Waiting up to ${seconds} s to see if that run is alive.`);
    this.#held = await lockFolder(folder, { signal, onWait });
  }

  /** Call before writing anything that follows long work. */
  check(): void {
    this.#held?.check();
  }

  async release(): Promise<void> {
    await this.#held?.release();
  }
}
