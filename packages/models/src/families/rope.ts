// The fields of config.json that describe rotary positions. transformers 4 writes rope_theta and rope_scaling, whose
// kind was first under `type` and later under `rope_type`. transformers 5 puts them all in rope_parameters.
import type { Rotary, RotaryScaling } from "@offramp/transformer";
import { z } from "zod";
import type { JsonObject } from "../model-files.js";
import { fixed, refuse, size } from "./family.js";

const DEFAULT_BASE = 10_000;

const positive = z.number().positive().nullish();
const base = z.number().gt(1).nullish();

const ropeSchema = z.looseObject({
  rope_type: z.string().nullish(),
  type: z.string().nullish(),
  rope_theta: base,
  partial_rotary_factor: fixed(1),
  factor: positive,
  original_max_position_embeddings: size.nullish(),
  low_freq_factor: positive,
  high_freq_factor: positive,
  attention_factor: positive,
  beta_fast: z.number().min(0).nullish(),
  beta_slow: z.number().min(0).nullish(),
  mscale: z.number().min(0).nullish(),
  mscale_all_dim: z.number().min(0).nullish(),
  truncate: z.boolean().optional(),
  /** A note that YaRN's authors left in their configs. */
  finetuned: z.boolean().optional(),
});
type Rope = z.output<typeof ropeSchema>;

export const ropeFields = {
  rope_theta: base,
  rope_scaling: ropeSchema.nullish(),
  rope_parameters: ropeSchema.nullish(),
  partial_rotary_factor: fixed(1),
  original_max_position_embeddings: size.nullish(),
};

/** The scaling, or what is wrong with it. */
function scalingOf(rope: Rope, maxPositions: number, originalPositions: number): RotaryScaling | undefined | string {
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
    default:
      return `the rope_type ${JSON.stringify(kind)} is not supported, only default, dynamic, linear, llama3 and yarn`;
  }
}

export function readRope(
  json: z.output<z.ZodObject<typeof ropeFields>> & { readonly max_position_embeddings: number },
  context: z.RefinementCtx,
): Omit<Rotary, "size"> {
  const field = Object.keys(json.rope_scaling ?? {}).length > 0 ? "rope_scaling" : "rope_parameters";
  const rope = json[field] ?? {};
  const rotaryBase = rope.rope_theta ?? json.rope_theta ?? DEFAULT_BASE;
  // transformers would drop the base along with the rest of rope_parameters, which nobody means.
  if (rotaryBase !== (json.rope_parameters?.rope_theta ?? rotaryBase)) {
    return refuse(context, field, "it hides the rope_theta in rope_parameters, so move its entries there");
  }
  const { max_position_embeddings: positions, original_max_position_embeddings: original } = json;
  const rotaryScaling = scalingOf(rope, positions, original ?? rope.original_max_position_embeddings ?? positions);
  if (typeof rotaryScaling === "string") return refuse(context, field, rotaryScaling);
  const unknown = Object.keys(rope).find((key) => !Object.hasOwn(ropeSchema.shape, key));
  if (unknown !== undefined) return refuse(context, field, `${JSON.stringify(unknown)} is not supported`);
  return { base: rotaryBase, scaling: rotaryScaling };
}

function scalingToJson(scaling: RotaryScaling): JsonObject {
  if (scaling.kind === "longrope") throw new Error("no family has longrope");
  const shared = { rope_type: scaling.kind, factor: scaling.factor };
  if (scaling.kind === "linear") return shared;
  const blended = { ...shared, original_max_position_embeddings: scaling.originalPositions };
  if (scaling.kind === "llama3") {
    return { ...blended, low_freq_factor: scaling.lowFrequencyFactor, high_freq_factor: scaling.highFrequencyFactor };
  }
  const { betaFast, betaSlow, truncate, attentionFactor } = scaling;
  return { ...blended, beta_fast: betaFast, beta_slow: betaSlow, truncate, attention_factor: attentionFactor };
}

/** As transformers 4 spells it, which version 5 reads too. */
export function ropeToJson({ base: rotaryBase, scaling: rotaryScaling }: Rotary): JsonObject {
  return { rope_theta: rotaryBase, ...(rotaryScaling && { rope_scaling: scalingToJson(rotaryScaling) }) };
}
