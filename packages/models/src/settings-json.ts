import { InputError } from "@offramp/base";
import { z } from "zod";

export type JsonObject = Readonly<Record<string, unknown>>;

export const jsonObject: z.ZodType<JsonObject> = z.looseObject({});

/** Checks what was read from `path`, and names each field that is wrong. */
export function parseFile<Output>(schema: z.ZodType<Output>, json: unknown, path: string): Output {
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const problems = error.issues
    .slice(0, 5)
    .map((issue) => `${issue.path.join(".") || "its content"}: ${issue.message}`);
  throw new InputError(
    `Offramp cannot use ${path}. ${problems.join("; ")}. Correct the file if it is mistaken, or use another model.`,
  );
}
