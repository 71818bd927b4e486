import { InputError, refuseIf } from "@offramp/base";
import type { DecodingModel } from "@offramp/early-exit";
import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import type { LoadedModel } from "@offramp/models";
import { commonLength } from "@offramp/tokenizer";
import type { BlockPool } from "../block-pool.js";
import { type AskedChoice, USUAL_THRESHOLD } from "../choice-settings.js";
import { withDefaults } from "../defaults.js";
import { resolveMode } from "../mode.js";
import type { Prompt } from "../prompt.js";
import type { Request, SequenceContext } from "../sequence.js";
import { requestSchema } from "../settings.js";
import { choicesOf, Questions } from "./question.js";
import { type ChoiceListener, ChoosingSequence } from "./sequence.js";
import { ChoiceTree } from "./tree.js";

/** Checks what callers ask of `choose`, and makes sequences of it. */
export class ChoiceRequests {
  readonly remembered: readonly string[] | undefined;
  readonly #model: DecodingModel;
  readonly #questions: Questions;
  #previous: Pick<ChoosingSequence, "blockKind"> & Pick<ChoiceTree, "trunk"> = { blockKind: "", trunk: [] };

  constructor(
    loaded: LoadedModel<DecodingModel>,
    private readonly context: SequenceContext,
    private readonly pools: readonly BlockPool[],
  ) {
    this.remembered = loaded.labels && choicesOf(loaded.labels);
    this.#model = loaded.model;
    this.#questions = new Questions(loaded, context.contextLength);
  }

  /** Throws for any request that cannot run. */
  check(prompt: Prompt, asked: AskedChoice): Pick<Request, "settings" | "mode"> & { tree: ChoiceTree } {
    const { objective, maxPositions } = this.#model.config;
    const { contextLength } = this.context;
    refuseIf(
      objective !== "next-token",
      "This model fills masks, so it cannot score choices. Use one that continues text, or a classifier.",
    );
    const { exits, cacheSalt, threshold = USUAL_THRESHOLD } = asked;
    const kind = asked.mode ?? (asked.threshold === undefined ? "full" : "early-exit");
    const settings = withDefaults(requestSchema.parse({ mode: kind, exits, threshold, cacheSalt, seed: 0 }));
    const mode = resolveMode(this.#model, settings);
    const question = this.#questions.encode(prompt, asked);
    const tree = question && new ChoiceTree(question);
    const tokens = tree ? tree.trunk.length + tree.slots : Number.POSITIVE_INFINITY;
    // A window moves on only past tokens that have been through every layer.
    const unsettled = mode.kind === "full" ? (tree?.slots ?? 0) : tokens;
    if (tree && tokens <= contextLength && this.pools.every((pool) => pool.holds(tokens, unsettled)))
      return { settings, mode, tree };
    const cause =
      tokens > contextLength && contextLength === maxPositions
        ? `the model reads at most ${contextLength}. Shorten it.`
        : "the KV cache cannot hold so many. Shorten it, or raise `kvMemory`.";
    const problem = `With its longest choice, the prompt has ${tree ? tokens : `more than ${contextLength}`} tokens, but ${cause}`;
    throw new InputError(problem, { fault: "prompt-too-long" });
  }

  open(prompt: Prompt, asked: AskedChoice, listener: ChoiceListener): ChoosingSequence {
    const { tree, ...request } = this.check(prompt, asked);
    const sequence = new ChoosingSequence(this.context, request, tree, this.#model.head, listener);
    // A prompt that leaves early caches nothing. So a start that two in a row share goes through every layer, once.
    if (this.#previous.blockKind === sequence.blockKind) {
      const common = Math.min(commonLength(this.#previous.trunk, tree.trunk), sequence.firstNeeded);
      sequence.cachedLength ||= common - (common % CACHE_BLOCK_TOKENS);
    }
    this.#previous = { blockKind: sequence.blockKind, trunk: tree.trunk };
    return sequence;
  }
}
