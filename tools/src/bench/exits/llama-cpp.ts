// llama.cpp in `pnpm bench exits`. tools/python/llama_drafts.py says how it drafts, and what is timed.
import { isDeepStrictEqual } from "node:util";
import { foldersOf, locateModel, openTokenizer } from "@offramp/models";
import { $ } from "zx";
import { findPython } from "../../python.js";
import { Decoder } from "../decode/decoder.js";
import { type Launch, llamaCppEntrant } from "../decode/entrants.js";
import { cachedGguf } from "../decode/peer-files.js";
import type { Settings } from "../decode/protocol.js";
import { tune } from "../decode/tune.js";
import type { Reply, Turn, Writer } from "./replies.js";
import { DEVELOPMENT_REQUESTS } from "./requests.js";

const TYPE = "Q4_K_M";
const DRAFT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
/** The most exact and the quickest. */
const DRAFT_TYPES: readonly string[] = ["Q8_0", "Q4_0"];
const CONTEXT_SIZE = 1024;
/** Its drafts' settings are chosen on this many of the very replies that are then timed. */
const CHOOSING_REPLIES = 8;
/** The share of a reply's tokens that must be its likeliest. Only a model that is run wrongly has fewer. */
const LEAST_AGREEMENT = 0.1;

/** The draft model's files, if it is another model with the same vocabulary. */
async function draftFilesFor({ folder, threads }: Launch, python: string): Promise<string[]> {
  const sample = DEVELOPMENT_REQUESTS.map(({ text }) => text).join("\n");
  const idsIn = async (model: string): Promise<number[]> =>
    (await openTokenizer(await locateModel(model, { tokenizerOnly: true }))).encodeDocument(sample);
  if (!isDeepStrictEqual(await idsIn(folder), await idsIn(DRAFT_MODEL))) return [];
  const small = foldersOf(await locateModel(DRAFT_MODEL)).base;
  const files: string[] = [];
  if (small !== folder) for (const type of DRAFT_TYPES) files.push(await cachedGguf(python, small, type, threads));
  return files;
}

export class LlamaCpp {
  private constructor(
    private readonly decoder: Decoder,
    private readonly draftFiles: readonly string[],
  ) {}

  /** Says why not, if it is not installed or cannot take the model. */
  static async start(launch: Launch): Promise<LlamaCpp | undefined> {
    try {
      const python = await findPython("llama");
      await $`${python} -c ${"import gguf, llama_cpp"}`.quiet();
      const draftFiles = await draftFilesFor(launch, python);
      const decoder = await Decoder.start(llamaCppEntrant(TYPE), launch);
      await tune(decoder, { kind: "decode", ids: [...Array(256).keys()], tokens: 32 });
      return new LlamaCpp(decoder, draftFiles);
    } catch (error) {
      const { stderr, message } = error as Error & { stderr?: string };
      console.log(`llama.cpp is SKIPPED: ${(stderr?.trim() || message).split("\n").at(-1)}`);
      return undefined;
    }
  }

  /** Finds the best drafts for these replies, and gives the plain writer and then one for each kind of drafts. */
  async writersOf(replies: readonly Reply[]): Promise<Writer[]> {
    const { decoder, draftFiles } = this;
    const plain = { ...decoder.settings.decode, contextSize: CONTEXT_SIZE };
    // Repacking is what makes its further rows cheap, whatever it does for one.
    const settings = { ...plain, repack: true };
    const sample = replies.slice(0, CHOOSING_REPLIES).map(({ prompt, ids }) => ({ prompt, ids }));
    const chosen = await decoder.ask<Record<string, Settings>>({ kind: "choose", sample, draftFiles, settings });
    console.log(`llama.cpp, ${TYPE}: ${JSON.stringify(plain)}`);
    for (const [name, drafts] of Object.entries(chosen)) console.log(`  ${name}: ${JSON.stringify(drafts)}`);
    if (draftFiles.length === 0) console.log(`  ${DRAFT_MODEL} cannot draft for this model.`);

    const writerOf = (name: string, asked: { settings: Settings; drafts?: Settings }): Writer => ({
      name,
      replies,
      async write({ prompt, ids }: Reply): Promise<Turn> {
        const turn = await decoder.ask<Turn & { agreeing: number }>({ kind: "reply", prompt, ids, ...asked });
        if (turn.agreeing < Math.floor(LEAST_AGREEMENT * turn.tokens))
          throw new Error(`${name} does not give this model's answers, so its times mean nothing.`);
        return turn;
      },
    });
    return [
      writerOf("llama.cpp", { settings: plain }),
      ...Object.entries(chosen).map(([name, drafts]) => writerOf(`llama.cpp, ${name}`, { settings, drafts })),
    ];
  }

  close(): Promise<void> {
    return this.decoder.close();
  }
}
