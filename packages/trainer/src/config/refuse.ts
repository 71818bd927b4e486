import { InputError } from "@offramp/base";
import { z } from "zod";

export function parseOrRefuse<Output>(schema: z.ZodType<Output>, given: unknown): Output {
  const { data, error } = schema.safeParse(given);
  if (error) throw new InputError(z.prettifyError(error));
  return data;
}
