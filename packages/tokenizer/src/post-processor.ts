import { type AddedToken, type PostProcessorStep, stepsOf } from "./definition.js";

/** The special tokens that a tokenizer puts around a single text. */
export interface Frame {
  readonly before: readonly number[];
  readonly after: readonly number[];
}

export function frameOf(stage: PostProcessorStep | null): Frame {
  const frames = stepsOf(stage).map(frameOfStep);
  return { before: frames.toReversed().flatMap(({ before }) => before), after: frames.flatMap(({ after }) => after) };
}

/** The stage that puts the given tokens around a text. */
export function framingStage(before: AddedToken | undefined, after: AddedToken | undefined): PostProcessorStep {
  const piece = (token: AddedToken | undefined): object[] =>
    token ? [{ SpecialToken: { id: token.content, type_id: 0 } }] : [];
  const framed = (id: string): object[] => [...piece(before), { Sequence: { id, type_id: 0 } }, ...piece(after)];
  const tokens = [before, after].filter((token) => token !== undefined);
  return {
    type: "TemplateProcessing",
    single: framed("A"),
    pair: [...framed("A"), ...framed("B")],
    special_tokens: Object.fromEntries(
      tokens.map(({ id, content }) => [content, { id: content, ids: [id], tokens: [content] }]),
    ),
  };
}

function frameOfStep({ type, single, special_tokens, cls, sep }: PostProcessorStep): Frame {
  if (type === "ByteLevel") return { before: [], after: [] };
  if (cls && sep) return { before: [cls[1]], after: [sep[1]] };
  if (!single) throw new Error(`Unknown PostProcessor type: ${type}`);
  const ids = single.map(({ SpecialToken }) => (SpecialToken && special_tokens?.[SpecialToken.id]?.ids) ?? []);
  const textAt = single.findIndex(({ SpecialToken }) => !SpecialToken);
  return { before: ids.slice(0, textAt).flat(), after: ids.slice(textAt).flat() };
}
