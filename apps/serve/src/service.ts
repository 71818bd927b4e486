import type { Log } from "./log.js";
import type { ModelMetrics } from "./metrics.js";
import type { Kind, Model } from "./model.js";
import type { Queue } from "./queue.js";
import type { ModelSettings } from "./settings.js";
import type { Supervisor } from "./supervisor.js";

/** What the requests to one model share. */
export interface Service<Of extends Kind = "generator"> {
  readonly settings: ModelSettings;
  readonly modelName: string;
  readonly supervisor: Supervisor<Model<Of>>;
  readonly queue: Queue;
  readonly metrics: ModelMetrics;
  /** Its lines name the model. */
  readonly log: Log;
}

/** An encoder's is OpenAI's limit on embeddings, since its clients send hundreds of passages at once. */
const USUAL_TOKENS = { generator: 65_536, encoder: 300_000 } as const;
/** What a body may hold besides its tokens. */
const OTHER_VALUES = 8192;

const limitOf = ({ settings, supervisor }: Service<Kind>, usual: number): number =>
  settings.limits.tokens ?? Math.max(usual, supervisor.model.engine.contextLength + 1);

/** Of a request, over all its prompts and choices. */
export const mostTokens = (service: Service<Kind>): number =>
  limitOf(service, USUAL_TOKENS[service.supervisor.model.kind === "generator" ? "generator" : "encoder"]);

/** Of a request's body. They are checked on the server's own thread, so an encoder has no more than a generator. */
export const mostValues = (service: Service<Kind>): number => limitOf(service, USUAL_TOKENS.generator) + OTHER_VALUES;
