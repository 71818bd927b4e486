// The fields of config.json that describe rotary positions. transformers 4 writes rope_theta and rope_scaling, whose
// kind was first under `type` and later under `rope_type`. transformers 5 puts them all in rope_parameters.
import type { Rotary, RotaryScaling } from "@offramp/transformer";
import { z } from "zod";
import { refuse, size } from "./family.js";

const DEFAULT_BASE = 10_000;

const positive = z.number().positive().nullish();
const theta = z.number().gt(1).nullish();
const fraction = z.number().positive().max(1).nullish();
const factors = z.array(z.number().positive()).nullish();

const ropeSchema = z.looseObject({
  rope_type: z.string().nullish(),
  type: z.string().nullish(),
  rope_theta: theta,
  partial_rotary_factor: fraction,
  factor: positive,
  original_max_position_embeddings: size.nullish(),
  low_freq_factor: positive,
  high_freq_factor: positive,
  attention_factor: positive,
  beta_fast: z.number().min(0).nullish(),
  beta_slow: z.number().min(0).nullish(),
  mscale: z.number().min(0).nullish(),
  mscale_all_dim: z.number().min(0).nullish(),
  short_factor: factors,
  long_factor: factors,
  truncate: z.boolean().optional(),
  /** A note that YaRN's authors left in their configs. */
  finetuned: z.boolean().optional(),
});
type Rope = z.output<typeof ropeSchema>;

export const ropeFields = {
  rope_theta: theta,
  rope_scaling: ropeSchema.nullish(),
  rope_parameters: ropeSchema.nullish(),
  partial_rotary_factor: fraction,
  original_max_position_embeddings: size.nullish(),
};

type RopeJson = z.output<z.ZodObject<typeof ropeFields>> & { readonly max_position_embeddings: number };

/** For `pairs` rotated pairs: the scaling, or what is wrong with it. */
function scalingOf(rope: Rope, json: RopeJson, pairs: number): RotaryScaling | undefined | string {
  const maxPositions = json.max_position_embeddings;
  const originalPositions =
    json.original_max_position_embeddings ?? rope.original_max_position_embeddings ?? maxPositions;
  const kind = rope.rope_type ?? rope.type ?? "default";
  switch (kind) {
    case "default":
    // Dynamic scaling begins past max_position_embeddings, which is where our context ends.
    case "dynamic":
      return undefined;
    case "linear":
      return rope.factor ? { kind, factor: rope.factor } : "linear needs a factor";
    case "llama3": {
      const { factor, low_freq_factor: low, high_freq_factor: high } = rope;
      if (!factor || !low || !high || high < low) {
        return "llama3 needs a factor, a low_freq_factor, and a high_freq_factor that is no lower";
      }
      return { kind, factor, originalPositions, lowFrequencyFactor: low, highFrequencyFactor: high };
    }
    case "yarn": {
      const { mscale, mscale_all_dim: mscaleAll, truncate = true } = rope;
      const factor = rope.factor ?? maxPositions / originalPositions;
      const growth = (rate: number): number => 1 + 0.1 * rate * Math.log(Math.max(1, factor));
      const attentionFactor =
        rope.attention_factor ?? (mscale && mscaleAll ? growth(mscale) / growth(mscaleAll) : growth(1));
      const [betaFast, betaSlow] = [rope.beta_fast || 32, rope.beta_slow || 1];
      return { kind, factor, originalPositions, betaFast, betaSlow, truncate, attentionFactor };
    }
    case "longrope": {
      const { short_factor: shortFactors, long_factor: longFactors } = rope;
      if (shortFactors?.length !== pairs || longFactors?.length !== pairs || originalPositions < 2) {
        return `longrope needs a short_factor and a long_factor of ${pairs} numbers each, and an original context`;
      }
      const factor = Math.max(1, rope.factor ?? maxPositions / originalPositions);
      const attentionFactor = rope.attention_factor ?? Math.sqrt(1 + Math.log(factor) / Math.log(originalPositions));
      return { kind, originalPositions, shortFactors, longFactors, attentionFactor };
    }
    default:
      return `the rope_type ${JSON.stringify(kind)} is not supported, only default, dynamic, linear, llama3, yarn and longrope`;
  }
}

/** Only with `mayBePartial` is partial_rotary_factor honoured: most families' code rotates whole heads, whatever it says. */
export function readRotary(json: RopeJson, headSize: number, { mayBePartial = false } = {}): Rotary {
  const field = Object.keys(json.rope_scaling ?? {}).length > 0 ? "rope_scaling" : "rope_parameters";
  const rope = json[field] ?? {};
  const base = rope.rope_theta ?? json.rope_theta ?? DEFAULT_BASE;
  // transformers would drop the base along with the rest of rope_parameters, which nobody means.
  if (base !== (json.rope_parameters?.rope_theta ?? base)) {
    refuse(field, "it hides the rope_theta in rope_parameters, so move its entries there");
  }
  const share = rope.partial_rotary_factor ?? json.partial_rotary_factor ?? 1;
  const shareField = `${rope.partial_rotary_factor ? `${field}.` : ""}partial_rotary_factor`;
  const size = Math.floor(headSize * share);
  if (share < 1 && !mayBePartial) refuse(shareField, "only 1 is supported");
  if (size === 0 || size % 2 !== 0) refuse(shareField, `it must leave an even part of each head, not ${size}`);
  const scaling = scalingOf(rope, json, size / 2);
  if (typeof scaling === "string") refuse(field, scaling);
  const unknown = Object.keys(rope).find((key) => !Object.hasOwn(ropeSchema.shape, key));
  if (unknown !== undefined) refuse(field, `${JSON.stringify(unknown)} is not supported`);
  return { base, size, scaling };
}
