import type { Log } from "./log.js";
import type { Metrics } from "./metrics.js";
import type { Models } from "./models.js";
import type { ServeSettings } from "./settings.js";

/** What all requests share. */
export interface Site {
  readonly settings: ServeSettings;
  /** In seconds since 1970. */
  readonly startedAt: number;
  readonly models: Models;
  readonly metrics: Metrics;
  readonly log: Log;
}
