import { z } from "zod";
import { lossScaleSchema } from "./config.js";

export const lossScaleStateSchema = z.object({
  scale: z.number().min(1),
  cleanSteps: z.int().min(0),
  credits: z.int().min(0),
  /** In all. The schedule and AdamW's corrections count only the other steps. */
  skippedSteps: z.int().min(0),
});
export type LossScaleState = z.output<typeof lossScaleStateSchema>;

/** Keeps fp16 gradients as large as they can be without overflowing, so that few of them underflow. */
export class LossScale {
  /** All that resuming needs. */
  state: LossScaleState;
  readonly #settings: z.output<typeof lossScaleSchema>;

  constructor(settings: z.input<typeof lossScaleSchema> = {}) {
    this.#settings = lossScaleSchema.parse(settings);
    this.state = { scale: this.#settings.initial, cleanSteps: 0, credits: this.#settings.hysteresis, skippedSteps: 0 };
  }

  /** Hears how a step went. */
  update(overflowed: boolean): void {
    const { scale, cleanSteps, credits, skippedSteps } = this.state;
    const { window, hysteresis } = this.#settings;
    if (overflowed) {
      const lowered = credits > 1 ? scale : Math.max(1, scale / 2);
      this.state = { scale: lowered, cleanSteps: 0, credits: Math.max(0, credits - 1), skippedSteps: skippedSteps + 1 };
    } else if (cleanSteps + 1 < window) this.state = { ...this.state, cleanSteps: cleanSteps + 1 };
    else this.state = { scale: 2 * scale, cleanSteps: 0, credits: hysteresis, skippedSteps };
  }
}
