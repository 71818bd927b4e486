import { InputError } from "@offramp/base";

/** Why the model cannot take a request, for a caller that has its own words or codes for that. */
export type Fault = "prompt-too-long" | "cannot-score-prompt" | "not-a-number";

export class RequestError extends InputError {
  constructor(fault: Fault, problem: string) {
    super(problem, { fault });
  }
}

export const notANumber = (): RequestError =>
  new RequestError("not-a-number", "The model's output is not a number: its weights are damaged.");
