import type { Log } from "./log.js";
import type { Metrics } from "./metrics.js";
import type { Queue } from "./queue.js";
import type { ServeSettings } from "./settings.js";
import type { Supervisor } from "./supervisor.js";

/** What all requests share. */
export interface Service {
  readonly settings: ServeSettings;
  readonly modelName: string;
  /** In seconds since 1970. */
  readonly startedAt: number;
  readonly supervisor: Supervisor;
  readonly queue: Queue;
  readonly metrics: Metrics;
  readonly log: Log;
}

const USUAL_TOKENS = 65_536;

/** Of a request, over all its prompts and choices. */
export function mostTokens({ settings, supervisor }: Service): number {
  return settings.limits.tokens ?? Math.max(USUAL_TOKENS, supervisor.model.generator.contextLength + 1);
}
