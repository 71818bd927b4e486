import { z } from "zod";

export interface ExitScore {
  readonly layer: number;
  readonly loss: number;
  readonly perplexity: number;
  readonly bitsPerByte: number;
  /** The share of positions where this exit's top token is the full model's. */
  readonly agreement: number;
  /** Present on a head that only drafts. */
  readonly drafter?: true | undefined;
}

export interface TrainRecord {
  readonly type: "train";
  /** Counts from 1. */
  readonly step: number;
  /** The final layer's mean cross-entropy or, if only exits are trained, the mean of theirs. */
  readonly loss: number;
  /** By layer. An exit that was not trained in this step is absent. */
  readonly exitLoss: Record<string, number>;
  readonly gradNorm: number;
  readonly lr: number;
  /** This step's own, as is `seconds`. */
  readonly tokens: number;
  readonly seconds: number;
  /** In seconds. */
  readonly time: {
    readonly data: number;
    readonly forward: number;
    readonly backward: number;
    readonly optimizer: number;
  };
  readonly peakMemoryBytes: number;
  /** With several ranks: the most that any of them has of each. */
  readonly ranks?: {
    readonly bytesSent: number;
    /** In sending, receiving and waiting for others. */
    readonly waitSeconds: number;
    /** Of weights that learn, their gradients and the optimizer's state. */
    readonly stateBytes: number;
  };
  /** In fp16: what the loss was multiplied by, and whether the gradient then overflowed, so that nothing was updated. */
  readonly lossScale?: number;
  readonly skipped?: boolean;
  readonly parameterNorms?: Record<string, { readonly weight: number; readonly gradient: number }>;
}

export interface ValidationRecord {
  readonly type: "val";
  readonly step: number;
  /** The full model is last. */
  readonly exits: ExitScore[];
  readonly samples?: readonly Sample[] | undefined;
}

/** What the model wrote. */
export interface Sample {
  readonly prompt: string;
  readonly text: string;
}

/** Of the finished model, on the test split. */
export interface TestRecord extends Omit<ValidationRecord, "type" | "samples"> {
  readonly type: "test";
  /** Of the test data, which may differ each time that the command is run. */
  readonly dataHash?: string | undefined;
}

export type MetricsRecord = TrainRecord | ValidationRecord | TestRecord;

/** JSON has no NaN or infinity, so they are written as null, which is read as NaN. */
const measured: z.ZodType<number> = z.union([z.number(), z.null().transform(() => Number.NaN)]);

const recordSchema: z.ZodType<MetricsRecord> = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("train"),
    step: z.int().nonnegative(),
    loss: measured,
    exitLoss: z.record(z.string(), measured),
    gradNorm: measured,
    lr: measured,
    tokens: measured,
    seconds: measured,
    time: z.object({ data: measured, forward: measured, backward: measured, optimizer: measured }),
    peakMemoryBytes: measured,
    ranks: z.object({ bytesSent: measured, waitSeconds: measured, stateBytes: measured }).optional(),
    lossScale: measured.optional(),
    skipped: z.boolean().optional(),
    parameterNorms: z.record(z.string(), z.object({ weight: measured, gradient: measured })).optional(),
  }),
  z.object({
    type: z.literal(["val", "test"]),
    dataHash: z.string().optional(),
    samples: z.array(z.object({ prompt: z.string(), text: z.string() })).optional(),
    step: z.int().nonnegative(),
    exits: z.array(
      z.object({
        layer: z.int(),
        loss: measured,
        perplexity: measured,
        bitsPerByte: measured,
        agreement: measured,
        drafter: z.literal(true).optional(),
      }),
    ),
  }),
]);

/** The record on one line of `metrics.jsonl`, or `undefined` if the line is not one. */
export function parseRecord(line: string): MetricsRecord | undefined {
  try {
    return recordSchema.safeParse(JSON.parse(line)).data;
  } catch {
    return undefined;
  }
}
