import { formatAlternatives, InputError, isInputError } from "@offramp/base";
import { bytesOf } from "@offramp/text-generation";
import { HttpError } from "./errors.js";
import type { Log } from "./log.js";
import { type Claim, planMemory } from "./memory-plan.js";
import type { Metrics } from "./metrics.js";
import type { Kind, Model } from "./model.js";
import { claimOf, type Hooks, type LoadHooks, loaderOf, namesOf, type PinnedModel, pinModel } from "./model-loader.js";
import { Queue } from "./queue.js";
import type { Service } from "./service.js";
import { modelSettingsOf, type ServeSettings, unusedKeysOf } from "./settings.js";
import { groupByEngine } from "./sharing.js";
import { Supervisor, unavailable } from "./supervisor.js";

export const HEALTHS = ["ok", "degraded", "loading", "restarting", "damaged", "lost", "draining"] as const;

type Load = (hooks: LoadHooks) => Promise<Model<Kind>>;

const withArticle = (kind: Kind): string => `${kind === "embedder" ? "an" : "a"} ${kind}`;
const kindOf = ({ supervisor }: Service<Kind>): Kind => supervisor.latest.kind;

/** The models that the operator listed. A request can choose among them, and can load no other. */
export class Models {
  /** In the order in which they were listed. */
  readonly all: readonly Service<Kind>[];
  #state: "loading" | "ready" | "draining" = "loading";
  /** By the model's name, once its files have been found. */
  readonly #loads: Map<string, Load> = new Map();
  readonly #stopping: AbortController = new AbortController();

  constructor(
    private readonly settings: ServeSettings,
    metrics: Metrics,
    log: Log,
    private readonly onDownload?: Hooks["onDownload"],
  ) {
    const listed = modelSettingsOf(settings);
    this.all = listed.map((own) => {
      const { modelName } = own;
      const ownLog: Log = (level, message, fields) => log(level, message, { model: modelName, ...fields });
      const load = (signal: AbortSignal): Promise<Model<Kind>> =>
        (this.#loads.get(modelName) as Load)({ onNotice: (message) => ownLog("warn", message), signal });
      const [supervisor, queue] = [new Supervisor(load, ownLog, own.limits.passSeconds), new Queue(own)];
      const ownMetrics = metrics.forModel(listed.length > 1 ? { model: modelName } : {}, queue, supervisor);
      return { settings: own, modelName, supervisor, queue, metrics: ownMetrics, log: ownLog };
    });
  }

  /** Finds all the models' files, and shares out the memory, before it loads any. It rejects if one cannot be loaded. */
  async start(): Promise<void> {
    const [{ signal }, { memory }] = [this.#stopping, this.settings];
    const serviceOf = ({ settings }: PinnedModel): Service<Kind> =>
      this.all.find(({ modelName }) => modelName === settings.modelName) as Service<Kind>;
    const hooksOf = ({ log }: Service<Kind>): LoadHooks => ({ onNotice: (message) => log("warn", message), signal });
    const pinned: PinnedModel[] = [];
    for (const service of this.all) {
      const pinning = pinModel(service.settings, { ...hooksOf(service), onDownload: this.onDownload });
      pinned.push(await this.#naming(service.modelName, pinning));
    }
    const kinds = pinned.map(({ kind }) => kind);
    for (const [at, { log }] of this.all.entries())
      for (const key of unusedKeysOf(this.settings, kinds, at))
        log("warn", `\`${key}\` does nothing for ${withArticle(kinds[at] as Kind)}.`);
    const groups = await groupByEngine(pinned, (model, ...line) => serviceOf(model).log(...line));
    const firsts = groups.map(([first]) => serviceOf(first as PinnedModel));
    const claims: Claim[] = [];
    for (const [at, group] of groups.entries())
      claims.push(await this.#naming(namesOf(group), claimOf(group, hooksOf(firsts[at] as Service<Kind>))));
    const caches = planMemory(claims, memory === undefined ? undefined : bytesOf(memory));
    signal.throwIfAborted();
    const starts = groups.flatMap((unsized, at) => {
      const group = unsized.map((one) => ({ ...one, settings: { ...one.settings, kvMemory: caches[at] } }));
      const load = loaderOf(group);
      return group.map((one) => {
        this.#loads.set(one.settings.modelName, (hooks) => load(one, hooks));
        return this.#naming(namesOf(group), serviceOf(one).supervisor.start());
      });
    });
    await Promise.all(starts);
    if (signal.aborted) return;
    this.#state = "ready";
    for (const [at, { supervisor, log }] of firsts.entries()) {
      const [{ contextLength: held }, { contextLength, kvMemory }] = [supervisor.latest.engine, claims[at] as Claim];
      if (caches[at] && kvMemory === undefined && held < contextLength)
        log("warn", `Its cache holds ${held} tokens of its context of ${contextLength}. For more, raise \`memory\`.`);
    }
  }

  /** Among several models, a refusal has to say which it is about. */
  #naming<Result>(names: string, work: Promise<Result>): Promise<Result> {
    return work.catch((cause) => {
      if (this.all.length === 1 || !isInputError(cause)) throw cause;
      throw new InputError(`Cannot serve ${names}. ${cause.message}`, { cause });
    });
  }

  /** Resolves once no model can ever be loaded again. */
  async allLost(): Promise<Error> {
    return (await Promise.all(this.all.map(({ supervisor }) => supervisor.lost)))[0] as Error;
  }

  get health(): (typeof HEALTHS)[number] {
    if (this.#state !== "ready") return this.#state;
    const healths = this.all.map(({ supervisor }) => supervisor.health);
    const fault = healths.find((health) => health !== "ok");
    return fault && healths.includes("ok") ? "degraded" : (fault ?? "ok");
  }

  /** All of them, for a new request. Some may be restarting. */
  get ready(): readonly Service<Kind>[] {
    if (this.#state !== "ready") throw unavailable(this.#state);
    return this.all;
  }

  /** The model of that name. With none it is the first of `kinds` that the route `prefers`, or the first, however healthy. */
  find(name: string | undefined, kinds: readonly Kind[], prefers?: (model: Model<Kind>) => unknown): Service<Kind> {
    const { ready } = this;
    const ofKinds = kinds.flatMap((kind) => ready.filter((one) => kindOf(one) === kind));
    const preferred = ofKinds.filter(({ supervisor }) => prefers?.(supervisor.latest));
    const suited = preferred.length > 0 ? preferred : ofKinds;
    const found = name ? ready.find(({ modelName }) => modelName === name) : suited[0];
    if (found && ofKinds.includes(found)) return found;

    const needed = formatAlternatives(kinds.map(withArticle));
    const remedy =
      suited.length > 0
        ? `Give ${formatAlternatives(suited.map(({ modelName }) => JSON.stringify(modelName)))}.`
        : `The server was started with only ${ready.map((one) => `${JSON.stringify(one.modelName)} (${kindOf(one)})`).join(", ")}.`;
    if (name && !found) {
      const need = suited.length > 0 ? "" : `, and this route needs ${needed}`;
      const message = `This server has no model of that name${need}. ${remedy}`;
      throw new HttpError(404, message, { param: "model", code: "model_not_found" });
    }
    const given = found ? `, but ${JSON.stringify(name)} is ${withArticle(kindOf(found))}` : "";
    const message = `This route needs ${needed}${given}. ${remedy}`;
    throw new HttpError(400, message, { param: "model", code: "wrong_model_kind" });
  }

  /** Takes no more requests. Those that have a model keep it. */
  drain(): void {
    this.#state = "draining";
    this.#stopping.abort();
    for (const { supervisor } of this.all) supervisor.drain();
  }

  async stop(): Promise<void> {
    this.drain();
    await Promise.all(this.all.map(({ supervisor }) => supervisor.stop()));
  }
}
