import { z } from "zod";

/** What a request is answered with in place of a result. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { readonly param?: string | undefined; readonly code?: string } = {},
  ) {
    super(message);
  }
}

/** For a field whose value this server cannot take. */
export const refusal = (param: string, problem: string): HttpError =>
  new HttpError(400, `${param}: ${problem}`, { param });

export const errorSchema = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string().nullable() }),
});

export function errorBody({ status, message, details }: HttpError): z.output<typeof errorSchema> {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: details.param ?? null, code: details.code ?? null } };
}
