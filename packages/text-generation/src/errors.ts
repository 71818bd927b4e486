import { InputError } from "@offramp/kernels/internal";

/** Why the model cannot take a request, for a caller that has its own words or codes for that. */
export type Fault = "prompt-too-long" | "cannot-score-prompt";

export class RequestError extends InputError {
  constructor(
    readonly fault: Fault,
    message: string,
  ) {
    super(message);
  }
}
