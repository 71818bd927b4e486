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

const USUAL_TOKENS = 65_536;

/** Of a request, over all its prompts and choices. */
export function mostTokens({ settings, supervisor }: Service<Kind>): number {
  return settings.limits.tokens ?? Math.max(USUAL_TOKENS, supervisor.model.engine.contextLength + 1);
}
