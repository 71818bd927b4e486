import { InputError, parseOrRefuse } from "@offramp/base";
import { chooseVenue, type Venue } from "@offramp/core-parallel";
import {
  backendSettings,
  chooseBackend,
  type DecodingOptions,
  type WeightType,
  weightTypeSetting,
} from "@offramp/kernels";
import { type LocateOptions, locateModel, locateOptions, modelSourceSettings } from "@offramp/models";
import { z } from "zod";
import type { Defaults } from "./defaults.js";
import { type Prompt, plainPrompt } from "./prompt.js";
import type { GeneratedToken, Generation } from "./results.js";
import { type EngineSettings, engineSchema, requestSchema, silenceSetting } from "./settings.js";
import { startProcess, startRanks, startThread } from "./worker/host.js";
import { Link } from "./worker/link.js";
import type { EngineFacts } from "./worker/messages.js";

export type GenerationOptions = z.input<typeof requestSchema> & {
  /** Stops the request, which then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
};

export type GeneratorOptions = DecodingOptions &
  Omit<LocateOptions, "tokenizerOnly"> &
  z.input<typeof engineSchema> &
  Pick<GenerationOptions, "exits"> & {
    /** Runs the model in a child process and not a thread, so that a crash there leaves this process running. */
    readonly isolate?: boolean | undefined;
    /** How long a child process may not run at all, as after SIGSTOP, before its requests fail. Default: 10. */
    readonly silenceSeconds?: number | undefined;
  };

const backendSchema = z.object({ ...backendSettings, weightType: weightTypeSetting });
const hook = z.custom((value) => typeof value === "function", "give a function").optional();
const optionsSchema = z.strictObject({
  ...z.object(modelSourceSettings).omit({ model: true }).shape,
  ...backendSchema.shape,
  ...engineSchema.shape,
  exits: requestSchema.shape.exits,
  isolate: z.boolean().optional(),
  silenceSeconds: silenceSetting,
  localRank: z.int().min(0).optional(),
  ...{ signal: z.instanceof(AbortSignal).optional(), onNotice: hook, onDownload: hook },
});

/** Those of a command's settings that `loadGenerator` takes. */
export function generatorOptionsIn(settings: GeneratorOptions): GeneratorOptions {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => key in optionsSchema.shape));
}

/** Runs a stream to its end. If `onItem` throws, so does this, and the stream is ended. */
async function drain<Item, Result>(
  stream: AsyncGenerator<Item, Result>,
  onItem?: (item: Item) => void,
): Promise<Result> {
  for (let next = await stream.next(); ; next = await stream.next()) {
    if (next.done) return next.value;
    try {
      onItem?.(next.value);
    } catch (error) {
      await stream.throw(error);
    }
  }
}

/** A loaded model. Requests that are open at the same time run as one batch, off the caller's thread. */
export class TextGenerator {
  /** What runs the model, such as "native backend on CPU (avx2, 8 threads)". */
  readonly device: string;
  readonly weightType: WeightType;
  /** The most tokens that a prompt may have: the model's context, or what `kvMemory` holds if that is less. */
  readonly contextLength: number;
  /** The layers of the exits that are loaded. */
  readonly exits: readonly number[];
  /** The layer of the one that can draft but not emit, if there is such a one. */
  readonly drafter: number | undefined;
  /** The calibrated threshold of `early-exit`, if there is one. */
  readonly threshold: number | undefined;
  /** Of a GLM or a BERT model. Its text is then the prompt with its masks filled. */
  readonly fills: "blanks" | "masks" | undefined;
  /** What the model's generation_config.json sets for requests that do not. */
  readonly defaults: Partial<Defaults>;
  /** Resolves, with the error that requests then fail with, once the engine has died or been disposed. Its `cause` says why it died. */
  readonly stopped: Promise<Error>;
  readonly #link: Link;

  constructor(
    link: Link,
    { device, weightType, contextLength, exits, drafter, threshold, fills, defaults }: EngineFacts,
  ) {
    this.defaults = defaults;
    this.#link = link;
    this.stopped = link.stopped;
    this.drafter = drafter;
    this.fills = fills;
    this.threshold = threshold;
    this.device = device;
    this.weightType = weightType;
    this.contextLength = contextLength;
    this.exits = exits;
  }

  /** Throws what `stream` would for options that the model cannot take, whatever the prompt, and says how it would decode. */
  async check({ signal, ...options }: GenerationOptions): Promise<Generation["decoding"]> {
    return drain(this.#link.call({ kind: "check", settings: parseOrRefuse(requestSchema, options) }, signal));
  }

  /** The ids that the model would read. It throws what `stream` would for a prompt or options that the model cannot take. */
  async encode(prompt: Prompt, { signal, ...options }: GenerationOptions = {}): Promise<number[]> {
    return drain(
      this.#link.call(
        { kind: "encode", prompt: plainPrompt(prompt), settings: parseOrRefuse(requestSchema, options) },
        signal,
      ),
    );
  }

  /** Yields the tokens that follow `prompt`, and returns the whole result. Leaving the loop stops the request. */
  async *stream(
    prompt: Prompt,
    { signal, ...options }: GenerationOptions = {},
  ): AsyncGenerator<GeneratedToken, Generation> {
    const call = this.#link.call(
      { kind: "generate", prompt: plainPrompt(prompt), settings: parseOrRefuse(requestSchema, options) },
      signal,
    );
    const tokens: GeneratedToken[] = [];
    try {
      for (let next = await call.next(); ; next = await call.next()) {
        if (next.done) {
          const { stats, ...ending } = next.value;
          return { text: tokens.map((token) => token.text).join(""), ...ending, tokens, stats };
        }
        tokens.push(next.value as GeneratedToken);
        yield next.value as GeneratedToken;
      }
    } finally {
      await call.return(undefined as never);
    }
  }

  /** `stream`, run to its end. */
  generate(
    prompt: Prompt,
    options?: GenerationOptions,
    onToken?: (token: GeneratedToken) => void,
  ): Promise<Generation> {
    return drain(this.stream(prompt, options), onToken);
  }

  /** Fails any open request, and gives back the model's memory and threads. */
  dispose(): Promise<void> {
    return this.#link.close();
  }
}

function venueOf(parallel: EngineSettings["parallel"], usesTensorflow: boolean): Venue {
  const size = parallel.tensor * parallel.pipeline;
  // A process of any job may run a model by itself.
  if (size === 1 && parallel.transport !== "mpi" && !parallel.hostfile) return { kind: "alone", size };
  const venue = chooseVenue(size, parallel, usesTensorflow);
  if (venue.kind !== "joined") return venue;
  throw new InputError("Decoding starts its own ranks. Run it once, outside mpirun or srun, with --transport mpi.");
}

/** Opens a run folder, a model folder or a Hugging Face id. */
export async function loadGenerator(model: string, options: GeneratorOptions = {}): Promise<TextGenerator> {
  const { exits, silenceSeconds } = parseOrRefuse(optionsSchema, options);
  const [backend, settings] = [backendSchema.parse(options), engineSchema.parse(options)];
  const usesTensorflow = backend.backend === "tensorflow" || backend.device === "cuda";
  const venue = venueOf(settings.parallel, usesTensorflow);
  const folder = await locateModel(model, locateOptions.pick(options));
  // Here, so that the kernels are compiled once.
  if (venue.kind !== "alone") backend.backend = await chooseBackend({ ...backend, onNotice: options.onNotice });
  const link = new Link((events) => {
    if (venue.kind !== "mpirun" && (options.isolate || usesTensorflow))
      return startProcess(events, venue.size, silenceSeconds);
    return venue.kind === "alone" ? startThread(events) : startRanks(venue, events);
  });
  try {
    const loading = link.call({ kind: "load", folder, backend, exits, settings }, options.signal);
    return new TextGenerator(
      link,
      await drain(loading, (update) => "notice" in update && options.onNotice?.(update.notice)),
    );
  } catch (error) {
    await link.close();
    throw error;
  }
}
