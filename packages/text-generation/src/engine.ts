import { InputError, isInputError, refuseIf } from "@offramp/base";
import { type Decoder, type DecodingModel, type Head, type HeadOutput, logitRowsOf } from "@offramp/early-exit";
import type { LogitRequest, TensorRow } from "@offramp/kernels";
import type { LoadedModel } from "@offramp/models";
import { shortContextOf } from "@offramp/transformer";
import { Blanks, type BlankTokens, blankTokensOf } from "./blanks.js";
import { openCache } from "./cache-budget.js";
import { type ChatPlan, type ChatRequest, planChat } from "./chat/plan.js";
import type { AskedChoice } from "./choice-settings.js";
import { ChoiceRequests } from "./choices/requests.js";
import { ChoiceScorer } from "./choices/scorer.js";
import type { ChoiceListener } from "./choices/sequence.js";
import { type Defaults, defaultsOf, unappliedFields, withDefaults } from "./defaults.js";
import { tryExit } from "./early-exit.js";
import type { EngineFacts } from "./facts.js";
import type { Constraint } from "./grammar/constraint.js";
import type { Grammars } from "./grammar/grammars.js";
import { MaskedSequence } from "./masks.js";
import { decodingOf, resolveMode } from "./mode.js";
import { Passes } from "./passes.js";
import { cannotFit, checkLogitBias, encodePrompt, type Prompt } from "./prompt.js";
import type { Generation } from "./results.js";
import type { Row } from "./row.js";
import { Scheduler } from "./scheduler.js";
import type { Listener, Sequence, SequenceContext } from "./sequence.js";
import type { AskedSettings, EngineSettings } from "./settings.js";
import { Costs, type DraftCosts } from "./speculation/costs.js";
import { estimatedCosts } from "./speculation/estimated-costs.js";
import { DraftPolicy } from "./speculation/policy.js";
import { Speculator } from "./speculation/speculator.js";
import { WritingSequence } from "./writing.js";

/** Runs any number of requests together, a pass at a time, on the caller's thread. */
export class Engine {
  /** The most tokens in a sequence: the model's context, or what the cache holds if that is less. */
  readonly contextLength: number;
  readonly #model: DecodingModel;
  readonly #defaults: Partial<Defaults>;
  readonly #unapplied: readonly string[];
  readonly #context: SequenceContext;
  /** If the model is GLM. */
  readonly #blankTokens: BlankTokens | undefined;
  readonly #decoder: Decoder;
  readonly #scheduler: Scheduler;
  readonly #passes: Passes;
  readonly #choices: ChoiceRequests;
  readonly #choiceScorer: ChoiceScorer;
  /** BERT's one pass leaves nothing to draft. */
  readonly #speculator: Speculator | undefined;
  #grammars: Promise<Grammars> | undefined;

  constructor(loaded: LoadedModel<DecodingModel>, settings: EngineSettings, costs?: DraftCosts) {
    const { model, tokenizer, endTokens } = loaded;
    const { ops, config, weightType } = model;
    const { decoder, pools, mostTokens } = openCache(model, settings);
    const before = tokenizer.encodeDocument("a");
    const texts: Map<number, string> = new Map();
    const textOf = (id: number): string => {
      const stream = texts.has(id) ? undefined : tokenizer.streamDecoder(before);
      if (stream) texts.set(id, stream.push(id) + stream.flush());
      return texts.get(id) as string;
    };
    this.contextLength = Math.min(config.maxPositions, mostTokens);
    this.#model = model;
    this.#defaults = defaultsOf(loaded);
    this.#unapplied = unappliedFields(loaded);
    this.#context = {
      weightType,
      tokenizer,
      endTokens,
      contextLength: this.contextLength,
      exactRows: ops.exactRows,
      shortContext: Math.min(...config.layerSpecs.map(({ mixer }) => shortContextOf(mixer.rotary))),
      textOf,
    };
    this.#blankTokens = config.objective === "blanks" ? blankTokensOf(tokenizer) : undefined;
    this.#decoder = decoder;
    this.#scheduler = new Scheduler(pools, settings);
    this.#passes = new Passes(ops, decoder, config.hidden, logitRowsOf(ops, settings.maxSequences));
    this.#choices = new ChoiceRequests(loaded, this.#context, pools);
    this.#choiceScorer = new ChoiceScorer(this.#passes, this.#scheduler, pools, settings);
    if (config.objective === "masks") return;
    const policy = new DraftPolicy(costs ?? (ops.exactRows ? new Costs(model, decoder) : estimatedCosts(model)));
    this.#speculator = new Speculator(this.#passes, this.#scheduler, policy);
  }

  get facts(): EngineFacts {
    const { ops, config, exits, layout, weightType } = this.#model;
    return {
      device: `${ops.name} backend on ${ops.device}`,
      weightType,
      exactBatches: ops.exactRows,
      contextLength: this.contextLength,
      exits: exits.map(({ layer }) => layer),
      drafter: exits.find(({ isDrafter }) => isDrafter)?.layer,
      threshold: layout.calibration?.threshold,
      hasChatTemplate: this.#context.tokenizer.hasChatTemplate,
      fills: config.objective === "next-token" ? undefined : config.objective,
      choices: this.#choices.remembered,
      defaults: this.#defaults,
      unapplied: this.#unapplied,
    };
  }

  get busy(): boolean {
    return this.#scheduler.busy;
  }

  /** Throws for settings that no prompt could run with, and says how the others would decode. */
  check(asked: AskedSettings): Generation["decoding"] {
    const settings = withDefaults(asked, this.#defaults);
    const { objective } = this.#model.config;
    checkLogitBias(this.#context.tokenizer, settings);
    refuseIf(objective === "masks" && settings.stateDepths, "A BERT model gives no states. Leave out `stateDepths`.");
    if (objective !== "next-token" && settings.promptLogprobs) {
      const problem = `A ${objective === "masks" ? "BERT" : "GLM"} model does not predict its prompt, so it cannot score it.`;
      throw new InputError(problem, { fault: "cannot-score-prompt" });
    }
    return decodingOf(resolveMode(this.#model, settings));
  }

  /** What a request with a `format` is submitted with. Passes go on while it is compiled. It throws for a format that it refuses. */
  async constrain({ format, stopTokenIds = [], cacheSalt }: AskedSettings): Promise<Constraint | undefined> {
    if (format === undefined) return undefined;
    const { tokenizer, endTokens } = this.#context;
    const fills = this.#model.config.objective !== "next-token";
    refuseIf(fills, "A BERT or GLM model fills masks, so it cannot follow a `schema`. Use a model that writes text.");
    this.#grammars ??= import("./grammar/grammars.js").then(({ Grammars }) => new Grammars(tokenizer));
    return (await this.#grammars).constrain(format, [...endTokens, ...stopTokenIds], cacheSalt);
  }

  planChat(request: ChatRequest): ChatPlan {
    return planChat(this.#context, request);
  }

  /** The ids that the model would read. It throws for any request that `submit` would refuse. */
  encode(prompt: Prompt, settings: AskedSettings): number[] {
    const { contextLength } = this;
    const { tokenizer } = this.#context;
    const { objective, maxPositions } = this.#model.config;
    this.check(settings);
    const ids = cannotFit(tokenizer, prompt, contextLength)
      ? undefined
      : encodePrompt(tokenizer, prompt, settings.chatVariables, this.#blankTokens);
    if (!ids || ids.length > contextLength) {
      const cause =
        contextLength === maxPositions
          ? `the model reads at most ${contextLength}. Shorten it.`
          : `the KV cache holds only ${contextLength}. Shorten it, or raise \`kvMemory\`.`;
      const problem = `The prompt has ${ids?.length ?? `more than ${contextLength}`} tokens, but ${cause}`;
      throw new InputError(problem, { fault: "prompt-too-long" });
    }
    refuseIf(
      objective === "masks" && !ids.includes(tokenizer.specialId("[MASK]") as number),
      'A BERT model only fills masks. Put one in the prompt, as in "Paris is the [MASK] of France."',
    );
    return ids;
  }

  /** Queues a request, and gives the function that cancels it. */
  submit(prompt: Prompt, asked: AskedSettings, listener: Listener, constraint?: Constraint): () => void {
    const { objective, secondPositions = 1 } = this.#model.config;
    const [settings, promptIds] = [withDefaults(asked, this.#defaults), this.encode(prompt, asked)];
    const request = { promptIds, settings, mode: resolveMode(this.#model, settings), listener, constraint };
    const sequence =
      objective === "masks"
        ? new MaskedSequence(this.#context, request, secondPositions > 1)
        : new WritingSequence(this.#context, request, this.#blankTokens && new Blanks(promptIds, this.#blankTokens));
    if (!sequence.done) this.#scheduler.add(sequence);
    return () => this.#scheduler.remove(sequence);
  }

  /** The most tokens that `choose` would read. It throws for any request that that would refuse. */
  checkChoices(prompt: Prompt, asked: AskedChoice): number {
    return this.#choices.check(prompt, asked).tree.rows;
  }

  /** As `submit`, for the probabilities of some choices. */
  choose(prompt: Prompt, asked: AskedChoice, listener: ChoiceListener): () => void {
    const sequence = this.#choices.open(prompt, asked, listener);
    this.#scheduler.add(sequence);
    return () => this.#scheduler.remove(sequence);
  }

  /** Runs one pass. If the device has no memory for it, the longest request fails, and the others carry on. */
  step(): void {
    const scheduler = this.#scheduler;
    try {
      this.#pass();
      this.#choiceScorer.step();
    } catch (error) {
      // Other ranks would be left in the middle of their calls.
      if (!isInputError(error) || error.fault !== "out-of-memory" || this.#model.isSpread) throw error;
      const open = scheduler.running.filter(({ done }) => !done);
      const [longest] = open.reverse().sort((one, other) => other.tokens.length - one.tokens.length);
      const problem = `${error.problem} Shorten the prompt, or lower \`kvMemory\`, \`maxSequences\` or \`prefillChunk\`.`;
      longest?.fail(new InputError(problem, { fault: error.fault, cause: error }));
      scheduler.restartAll();
    }
    for (const sequence of scheduler.running.filter(({ done }) => done)) scheduler.remove(sequence);
    this.#passes.keepOnly(scheduler.running);
  }

  /** Rows of the embedding beyond the tokenizer's last id stand for no text, and so are never written. */
  #outputOf(head: Head): HeadOutput {
    return { head, candidates: this.#context.tokenizer.vocabSize };
  }

  /** A stop costs a few percent of a small model's pass, so there is none for a head that will neither draft nor cache. */
  #stopsOf(sequences: readonly Sequence[]): number[] {
    const stops = [this.#model.head.depth];
    for (const { mode, settings } of sequences) {
      for (const exit of mode.heads)
        if (mode.kind === "early-exit" || exit.mixers.length > 0 || this.#speculator?.asks(exit))
          stops.push(exit.depth);
      if (settings.stateDepths) stops.push(...settings.stateDepths);
    }
    return stops.length === 1 ? stops : [...new Set(stops)].sort((first, second) => first - second);
  }

  /** Goes through the model, and stops at each depth where some sequence has business. */
  #pass(): void {
    const { exits } = this.#model;
    const { sendOn } = this.#decoder;
    const passes = this.#passes;
    const sequences: Sequence[] = [];
    this.#scheduler.plan().forEach((rows, sequence) => {
      const start = sequence.filled + sequence.rows.length;
      for (let at = start; at < start + rows; at++) passes.feed(sequence, sequence.tokens[at] as number);
      if (!sequence.takesOwnPasses) sequences.push(sequence);
    });
    this.#speculator?.start(sequences);
    const running = new Set(sequences);
    let reached = 0;
    for (const depth of this.#stopsOf(sequences)) {
      if (sendOn && sequences.every(({ onlyFills }) => onlyFills)) {
        this.#sendOn(sequences, reached, depth);
        break;
      }
      passes.advance(running, reached, depth);
      reached = depth;
      const exit = exits.find((candidate) => candidate.depth === depth);
      if (!exit) continue;
      this.#speculator?.draftAt(exit);
      if (!sequences.some(({ mode }) => mode.kind === "early-exit")) continue;
      const stopping = tryExit(passes, this.#outputOf(exit), running);
      // In a pipeline no row waits. It goes along with those that must go deeper, or else is sent on.
      if (sendOn) continue;
      // Rows that wait keep a window from moving on, so they go deeper once the cache has no room for the next.
      for (const sequence of stopping)
        if (sequence.done || this.#scheduler.reserve(sequence, sequence.tokens.length)) running.delete(sequence);
    }
    this.#settle([...running]);
  }

  /** Lets the later stages finish these rows while the next step starts. Heads at `nextStop` and deeper have yet to see them. */
  #sendOn(sequences: readonly Sequence[], from: number, nextStop: number): void {
    const heads = sequences
      .flatMap(({ mode }) => mode.heads)
      .filter((exit) => exit.mixers.length > 0 && exit.depth >= nextStop);
    this.#passes.sendOn(sequences, from, heads, Math.min(...sequences.map(({ settings }) => settings.maxPending)));
    for (const sequence of sequences) this.#scheduler.advance(sequence, sequence.rows.splice(0).length);
  }

  /** In one read for all that want them. */
  #readStates(sequences: readonly Sequence[]): void {
    const wanted = sequences.map((sequence) => sequence.wantedStates());
    let values = this.#passes.read(wanted.flat());
    for (const [at, { length }] of wanted.entries()) {
      const count = length * this.#model.config.hidden;
      if (count > 0) sequences[at]?.takeStates(values.subarray(0, count));
      values = values.subarray(count);
    }
  }

  /** Gives sequences whose rows have passed every layer their logits, and drops their wrong drafts. */
  #settle(sequences: readonly Sequence[]): void {
    const { head } = this.#model;
    if (sequences.some(({ settings }) => settings.stateDepths?.length)) this.#readStates(sequences);
    const wanted: { sequence: Sequence; row: Row }[] = [];
    const states: TensorRow[] = [];
    const requests: LogitRequest[] = [];
    for (const sequence of sequences) {
      for (const row of sequence.wantedRows()) {
        wanted.push({ sequence, row });
        states.push(row.states[head.depth] as TensorRow);
        requests.push(sequence.requestFor(row));
      }
    }
    this.#passes.logits(this.#outputOf(head), states, requests, (logits, at) => {
      const { sequence, row } = wanted[at] as (typeof wanted)[number];
      sequence.accept(row, logits);
      this.#speculator?.observe(sequence, row, logits);
    });
    const verified: Map<Sequence, Row[]> = new Map();
    for (const sequence of sequences)
      verified.set(
        sequence,
        sequence.rows.splice(0).filter((row) => sequence.isOwn(row)),
      );
    this.#passes.keep(verified);
    this.#speculator?.finish(verified);
    verified.forEach((rows, sequence) => {
      this.#scheduler.advance(sequence, rows.length);
    });
  }
}
