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

export const errorSchema = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string().nullable() }),
});

export function errorBody({ status, message, details }: HttpError): z.output<typeof errorSchema> {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: details.param ?? null, code: details.code ?? null } };
}

export const isInputError = (error: unknown): error is Error & { readonly fault?: string } =>
  error instanceof Error && "code" in error && error.code === "ERR_OFFRAMP_INPUT";

/** Undefined for a fault of ours. */
export function asHttpError(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  if (isInputError(error)) return new HttpError(400, error.message);
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  if (statusCode === 415) return new HttpError(415, "Send the body as JSON, with Content-Type: application/json.");
  return statusCode < 500 ? new HttpError(statusCode, message) : undefined;
}
