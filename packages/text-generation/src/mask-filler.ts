import { InputError } from "@offramp/base";
import { confidenceOf, type Head } from "@offramp/early-exit";
import type { Backend, SamplingOps, Tensor } from "@offramp/kernels";
import type { LoadedModel } from "@offramp/models";
import { consume, PassContext } from "@offramp/transformer";
import { type Defaults, defaultsOf, type RequestSettings, unappliedFields, withDefaults } from "./defaults.js";
import { notANumber, RequestError } from "./errors.js";
import type { EngineFacts } from "./facts.js";
import { cannotFit, checkLogitBias, encodePrompt, type Prompt } from "./prompt.js";
import { Reply } from "./reply.js";
import type { GeneratedToken, Generation } from "./results.js";
import { Sampler } from "./sampling.js";
import type { Listener } from "./sequence.js";
import type { AskedSettings } from "./settings.js";
import { scoredTokens } from "./top-tokens.js";

/** What `Engine` is to other models, for BERT: one pass over a prompt fills all of its masks. Requests take turns. */
export class MaskFiller {
  readonly #waiting: Set<() => void> = new Set();
  readonly #mask: number | undefined;
  readonly #defaults: Partial<Defaults>;

  constructor(
    private readonly ops: Backend,
    private readonly sampling: SamplingOps,
    private readonly loaded: LoadedModel,
  ) {
    this.#mask = loaded.tokenizer.specialId("[MASK]");
    this.#defaults = defaultsOf(loaded);
  }

  get facts(): EngineFacts {
    const { config, layout } = this.loaded.model;
    return {
      ...{
        device: `${this.ops.name} backend on ${this.ops.device}`,
        weightType: "fp32",
        contextLength: config.maxPositions,
      },
      ...{ exits: layout.layers, drafter: undefined, threshold: layout.calibration?.threshold, fills: "masks" },
      ...{ defaults: this.#defaults, unapplied: unappliedFields(this.loaded) },
    };
  }

  get busy(): boolean {
    return this.#waiting.size > 0;
  }

  /** One pass leaves nothing to speculate on, so every mode but `early-exit` is `full`. */
  #decodingOf({
    mode,
    exits: chosen,
    threshold: given,
  }: Pick<AskedSettings, "mode" | "exits" | "threshold">): Generation["decoding"] {
    const { config, layout } = this.loaded.model;
    const { layers, calibration } = layout;
    const [exits, threshold] = [
      chosen?.filter((layer) => layer !== config.layers) ?? layers,
      given ?? calibration?.threshold,
    ];
    const exitsEarly = mode ? mode === "early-exit" : given !== undefined && exits.length > 0;
    if (!exitsEarly) return { mode: "full", exits: [] };
    if (exits.some((layer) => !layers.includes(layer)))
      throw new InputError(`Choose \`exits\` among those that are loaded: ${layers.join(", ") || "none"}.`);
    if (exits.length === 0)
      throw new InputError("`mode` early-exit needs exits. Give `exits` to read the model's own head at those layers.");
    if (threshold === undefined)
      throw new InputError("These exits have no calibrated threshold. Give `threshold`, such as 0.8.");
    return { mode: "early-exit", exits, threshold };
  }

  check(settings: AskedSettings): Generation["decoding"] {
    checkLogitBias(this.loaded.tokenizer, withDefaults(settings));
    if (settings.stateDepths) throw new InputError("A BERT model gives no states. Leave out stateDepths.");
    if (settings.promptLogprobs)
      throw new RequestError("cannot-score-prompt", "A BERT model does not predict its prompt, so it cannot score it.");
    return this.#decodingOf(settings);
  }

  encode(prompt: Prompt, settings: AskedSettings): number[] {
    const { tokenizer, model } = this.loaded;
    const { maxPositions } = model.config;
    this.check(settings);
    const ids = cannotFit(tokenizer, prompt, maxPositions)
      ? undefined
      : encodePrompt(tokenizer, prompt, settings.chatVariables);
    if (!ids || ids.length > maxPositions) {
      throw new RequestError(
        "prompt-too-long",
        `The prompt has ${ids?.length ?? `more than ${maxPositions}`} tokens, but the model reads at most ${maxPositions}. Shorten it.`,
      );
    }
    if (ids.includes(this.#mask as number)) return ids;
    throw new InputError(
      'A BERT model only fills masks. Put one in the prompt, as in "Paris is the [MASK] of France."',
    );
  }

  submit(prompt: Prompt, settings: AskedSettings, listener: Listener): () => void {
    const ids = this.encode(prompt, settings);
    const job = (): void => this.#answer(ids, withDefaults(settings, this.#defaults), listener);
    this.#waiting.add(job);
    return () => this.#waiting.delete(job);
  }

  step(): void {
    const [job] = this.#waiting;
    if (job && this.#waiting.delete(job)) job();
  }

  /** For each of the rows. */
  #logitsOf(context: PassContext, head: Head, state: Tensor, rows: readonly number[]): Float32Array[] {
    const { ops } = this;
    const pass = head.forward(context, state, { training: false });
    const layer = { weight: head.output, bias: head.outputMatrix.bias };
    const logits = rows.map((row) =>
      consume(ops.sliceRows(pass.output, row, 1), (one) => consume(ops.linear(one, layer), (all) => ops.read(all))),
    );
    pass.dispose();
    return logits;
  }

  /** Each mask takes the first exit that is confident of it, and the pass ends when none is left. */
  #fill(ids: readonly number[], masks: readonly number[], settings: RequestSettings): Map<number, GeneratedToken> {
    const { ops, sampling } = this;
    const { model, tokenizer } = this.loaded;
    const { exits, threshold = 0 } = this.#decodingOf(settings);
    const sampler = new Sampler(sampling, settings, ids);
    const boundary = ids.indexOf(tokenizer.specialId("[SEP]") as number);
    const hasSegments = boundary >= 0 && (model.config.secondPositions ?? 1) > 1;
    const context = new PassContext(ops, model.config, {
      sequenceLength: ids.length,
      secondPositions: Int32Array.from(ids, (_, at) => Number(hasSegments && at > boundary)),
      visible: Int32Array.from(ids.flatMap(() => [0, ids.length])),
    });
    const filled: Map<number, GeneratedToken> = new Map();
    let [state, depth] = [model.backbone.embed(context, Int32Array.from(ids)), 0];
    for (const head of model.headsAt(exits)) {
      const open = masks.filter((at) => !filled.has(at));
      if (open.length === 0) break;
      const [from, received] = [depth, state];
      [state, depth] = [
        model.backbone.apply(context, Int32Array.from(ids), undefined, {
          from,
          to: head.depth,
          receive: () => received,
        }),
        head.depth,
      ];
      const exit = head.layer < model.config.layers ? head.layer : null;
      for (const [index, logits] of this.#logitsOf(context, head, state, open).entries()) {
        const early = exit !== null && { confidence: confidenceOf(sampling, logits) };
        if (early && !(early.confidence >= threshold)) continue;
        const [at, normaliser] = [open[index] as number, sampling.logSumExp(logits, 1, -Infinity)];
        if (!Number.isFinite(normaliser)) continue;
        const textual = logits.subarray(0, tokenizer.vocabSize);
        const top = settings.topLogprobs > 0 && {
          top: scoredTokens(textual, settings.topLogprobs, normaliser, (id) => tokenizer.decode([id])),
        };
        const id = sampler.sample(textual, at);
        filled.set(at, {
          id,
          text: "",
          logprob: (logits[id] as number) - normaliser,
          source: exit ? "early" : "full",
          exit,
          ...early,
          ...top,
        });
      }
    }
    state.dispose();
    context.dispose();
    return filled;
  }

  /** There is a token for each mask. It carries the prompt's text before it and, if it is the last, after it too. */
  #answer(ids: readonly number[], settings: RequestSettings, listener: Listener): void {
    const { tokenizer } = this.loaded;
    const start = performance.now();
    const allMasks = [...ids.keys()].filter((at) => ids[at] === this.#mask);
    const masks = allMasks.slice(0, settings.maxTokens);
    const filled = this.#fill(ids, masks, settings);
    if (filled.size < masks.length) {
      listener.fail(notANumber());
      return;
    }
    const whole = ids.map((id, at) => filled.get(at)?.id ?? id);
    const reply = new Reply(tokenizer.streamDecoder(), settings.stop);
    let copied = Number(ids[0] === tokenizer.specialId("[CLS]"));
    for (const at of masks) {
      const end = at === masks.at(-1) ? ids.length - Number(ids.at(-1) === tokenizer.specialId("[SEP]")) : at + 1;
      if (!reply.stopped) listener.tokens(reply.push(filled.get(at) as GeneratedToken, whole.slice(copied, end)));
      copied = end;
    }
    listener.tokens(reply.finish());
    listener.finish({
      finishReason: masks.length < allMasks.length && !reply.stopped ? "length" : "stop",
      ...{ promptTokens: ids.length, weightType: "fp32", decoding: this.#decodingOf(settings) },
      stats: {
        prefillSeconds: (performance.now() - start) / 1000,
        decodeSeconds: 0,
        reusedTokens: 0,
        drafted: 0,
        accepted: 0,
      },
    });
  }
}
