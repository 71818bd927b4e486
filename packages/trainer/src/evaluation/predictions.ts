import { type FileHandle, open, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { InputError } from "@offramp/base";
import type { HeadScores, TokenBatch } from "@offramp/early-exit";
import { isWithin } from "../run/run-folder.js";

/** How a file of predictions starts, for tokens and for replies. */
const OWN_START = /^\{"(position":\d+,"target|example":\d+,"mode)":/;

/** Only earlier predictions are written over, and not even those if they are among the data. */
async function checkIsReplaceable(path: string, data: readonly string[]): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  if (!found?.isFile() || found.size === 0) return;
  if (data.some((one) => isWithin(resolve(path), resolve(one))))
    throw new InputError(`${path} is the data, which would be lost. Give \`predictions\` another file.`);
  const file = await open(path).catch(unwritable(path));
  const { buffer } = await file.read({ length: 64 }).finally(() => file.close());
  if (!OWN_START.test(buffer.toString()))
    throw new InputError(
      `${path} holds something other than predictions, which would be lost. Give \`predictions\` another file.`,
    );
}

function unwritable(path: string): (cause: NodeJS.ErrnoException) => never {
  return (cause) => {
    const remedy = "Give `predictions` a file in a folder that exists, can be written and has room.";
    throw new InputError(`Cannot write ${path} (${cause.code}). ${remedy}`, { cause });
  };
}

/** JSON Lines, with a line for each scored token or reply. */
export class PredictionsFile {
  #position: number = 1;

  private constructor(
    private readonly path: string,
    private readonly file: FileHandle,
  ) {}

  static async create(path: string, data: readonly string[]): Promise<PredictionsFile> {
    await checkIsReplaceable(path, data);
    return new PredictionsFile(path, await open(path, "w").catch(unwritable(path)));
  }

  /** Batches must come in the order of the stream. */
  async append({ targets }: TokenBatch, scores: readonly HeadScores[]): Promise<void> {
    const lines = Array.from(targets, (target, row) => {
      const exits = scores.map(({ layer, topTokens, losses }) => ({ layer, top: topTokens[row], loss: losses[row] }));
      return { position: this.#position + row, target, exits };
    });
    this.#position += targets.length;
    await this.write(lines.filter(({ target }) => target >= 0));
  }

  async write(records: readonly object[]): Promise<void> {
    await this.file
      .writeFile(records.map((record) => `${JSON.stringify(record)}\n`).join(""))
      .catch(unwritable(this.path));
  }

  close(): Promise<void> {
    return this.file.close();
  }
}
