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

/** Two texts as one input. `typeIds` tells a model such as BERT which tokens belong to the second. */
export interface FramedPair {
  readonly ids: number[];
  readonly typeIds: number[];
}

export function framePair(
  stage: PostProcessorStep | null,
  first: readonly number[],
  second: readonly number[],
): FramedPair {
  const { type, pair, special_tokens, cls, sep } = stepsOf(stage).find((step) => step.type !== "ByteLevel") ?? {};
  let runs: (readonly [ids: readonly number[], typeId: number])[] = [
    [first, 0],
    [second, 1],
  ];
  if (cls && sep) {
    const [opening, closing] = [
      [cls[1], ...first, sep[1]],
      [...second, sep[1]],
    ];
    runs =
      type === "RobertaProcessing"
        ? [[[...opening, sep[1], ...closing], 0]]
        : [
            [opening, 0],
            [closing, 1],
          ];
  } else if (pair) {
    runs = pair.map(({ Sequence: text, SpecialToken: token }) =>
      text
        ? [text.id === "A" ? first : second, text.type_id]
        : [special_tokens?.[token?.id ?? ""]?.ids ?? [], token?.type_id ?? 0],
    );
  }
  return { ids: runs.flatMap(([ids]) => ids), typeIds: runs.flatMap(([ids, typeId]) => ids.map(() => typeId)) };
}

/** The stage that puts the given tokens around a text. */
export function framingStage(before: AddedToken | undefined, after: AddedToken | undefined): PostProcessorStep {
  return templateStage([before, "A", after], [before, "B", after], 0);
}

/** `[CLS] A [SEP]`, and for a pair then `B [SEP]`, with type id 1. */
export function bertFramingStage(cls: AddedToken, sep: AddedToken): PostProcessorStep {
  return templateStage([cls, "A", sep], ["B", sep], 1);
}

/** Whether the stage marks the second text of a pair with a type id of its own. */
export function marksSecondText(stage: PostProcessorStep | null): boolean {
  return stepsOf(stage).some(
    ({ type, pair }) => type === "BertProcessing" || pair?.some(({ Sequence }) => Sequence?.type_id === 1),
  );
}

type Template = readonly (AddedToken | "A" | "B" | undefined)[];

function templateStage(first: Template, second: Template, secondTypeId: number): PostProcessorStep {
  const piecesOf = (template: Template, type_id: number): object[] =>
    template
      .filter((part) => part !== undefined)
      .map((part) =>
        typeof part === "string"
          ? { Sequence: { id: part, type_id } }
          : { SpecialToken: { id: part.content, type_id } },
      );
  const tokens = first.filter((part) => typeof part === "object");
  return {
    type: "TemplateProcessing",
    single: piecesOf(first, 0),
    pair: [...piecesOf(first, 0), ...piecesOf(second, secondTypeId)],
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
