import { type PostProcessorStep, stepsOf } from "./definition.js";

/** The special tokens that a tokenizer puts around a single text. */
export interface Frame {
  readonly before: readonly number[];
  readonly after: readonly number[];
}

export function frameOf(stage: PostProcessorStep | null): Frame {
  const frames = stepsOf(stage).map(frameOfStep);
  return { before: frames.toReversed().flatMap(({ before }) => before), after: frames.flatMap(({ after }) => after) };
}

function frameOfStep({ type, single, special_tokens, cls, sep }: PostProcessorStep): Frame {
  if (type === "ByteLevel") return { before: [], after: [] };
  if (cls && sep) return { before: [cls[1]], after: [sep[1]] };
  if (!single) throw new Error(`Unknown PostProcessor type: ${type}`);
  const ids = single.map(({ SpecialToken }) => (SpecialToken && special_tokens?.[SpecialToken.id]?.ids) ?? []);
  const textAt = single.findIndex(({ SpecialToken }) => !SpecialToken);
  return { before: ids.slice(0, textAt).flat(), after: ids.slice(textAt).flat() };
}
