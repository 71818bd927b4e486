import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import { foldersOf, type LocateOptions, locateModel, locateOptions, openTokenizer } from "@offramp/models";
import { type Generation, generatorOptionsIn, loadGenerator, type TextGenerator } from "@offramp/text-generation";
import type { Tokenizer } from "@offramp/tokenizer";
import { decodingOf, type ServeSettings } from "./settings.js";

export interface Model {
  readonly generator: TextGenerator;
  readonly tokenizer: Tokenizer;
  /** Of requests that choose none. */
  readonly decoding: Generation["decoding"];
  /** Whether its last reply ended in an output that was not a number. */
  isDamaged: boolean;
}

/** Loading it again would serve another model under the same name. */
export class ModelChanged extends InputError {}

/** The files that a model is read from. A log or a note beside them may change. */
const MODEL_FILE =
  /\.safetensors|^(config|generation_config|exits|tokenizer.*|.*_tokens(_map)?|vocab|merges|chat_template)\.\w+$/;

/** Changes when any of those is written, replaced, added or removed. */
async function stampOf(folders: readonly string[]): Promise<string> {
  const stamps: unknown[] = [];
  for (const folder of folders) {
    for (const name of (await readdir(folder).catch(() => [])).filter((one) => MODEL_FILE.test(one)).sort()) {
      const found = await stat(join(folder, name)).catch(() => undefined);
      stamps.push([name, found?.size, found?.mtimeMs, found?.ctimeMs]);
    }
  }
  return JSON.stringify(stamps);
}

export type Hooks = Pick<LocateOptions, "onNotice" | "onDownload">;

/** Finds the model's folders once, so that a run's newer checkpoint or a newer revision on the Hub is never taken for it. */
async function pin(
  settings: ServeSettings,
  options: LocateOptions,
): Promise<{ exits: string; base: string; stamp: string }> {
  const found = foldersOf(await locateModel(settings.model, { ...locateOptions.pick(settings), ...options }));
  const [exits, base] = await Promise.all([realpath(found.exits), realpath(found.base)]);
  return { exits, base, stamp: await stampOf([exits, base]) };
}

/** Gives the function that loads the model. It loads the same one each time, or throws `ModelChanged`. */
export function modelLoader(settings: ServeSettings, hooks: Hooks): (signal: AbortSignal) => Promise<Model> {
  let pinned: ReturnType<typeof pin> | undefined;
  return async (signal) => {
    pinned ??= pin(settings, { ...hooks, signal });
    const { exits, base, stamp } = await pinned;
    const checkUnchanged = async (): Promise<void> => {
      if (stamp === (await stampOf([exits, base]))) return;
      throw new ModelChanged(
        `The model's files in ${[...new Set([exits, base])].join(" or ")} have changed since the server started, so it ` +
          "cannot load the same model. Start it again to serve them as they are now.",
      );
    };
    await checkUnchanged();
    const generator = await loadGenerator(exits, {
      ...generatorOptionsIn(settings),
      ...{ ...hooks, signal, checkpoint: undefined, base: base === exits ? undefined : base },
      ...{ isolate: true, silenceSeconds: settings.limits.silenceSeconds },
    });
    try {
      // Defaults that no request could run with are the command line's fault.
      const decoding = await generator.check(decodingOf(settings));
      // Weights that are all finite can still overflow.
      await generator.generate(generator.fills === "masks" ? "[MASK]" : [0], { maxTokens: 1, mode: "full", signal });
      const tokenizer = await openTokenizer(base);
      await checkUnchanged();
      return { generator, tokenizer, decoding, isDamaged: false };
    } catch (error) {
      await generator.dispose();
      throw error;
    }
  };
}
