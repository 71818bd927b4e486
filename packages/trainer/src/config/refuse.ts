import { InputError } from "@offramp/kernels/internal";
import { z } from "zod";

export function refuseIf(conflict: unknown, message: string): void {
  if (conflict) throw new InputError(message);
}

export function parseOrRefuse<Output>(schema: z.ZodType<Output>, given: unknown): Output {
  const { data, error } = schema.safeParse(given);
  if (error) throw new InputError(z.prettifyError(error));
  return data;
}

export function checkLossScale({
  training,
  optimizer,
}: {
  training: { precision?: string | undefined };
  optimizer: { lossScale?: unknown };
}): void {
  refuseIf(
    optimizer.lossScale && training.precision !== "fp16",
    "The optimizer.lossScale settings need --precision fp16.",
  );
}
