// What measuring needs of @offramp/text-generation, which this package may not import.
import type { DecodingOptions } from "@offramp/kernels";
import type { LocateOptions } from "@offramp/models";
import type { ModeSpeed } from "./assessment-file.js";

export interface Request {
  readonly mode: ModeSpeed["mode"];
  readonly threshold: number | undefined;
  readonly promptLookup: boolean;
  readonly temperature: number;
  readonly seed: number;
  readonly maxTokens: number;
  readonly ignoreEos: boolean;
  readonly signal: AbortSignal | undefined;
}

export interface Reply {
  readonly tokens: readonly { readonly text: string; readonly exit: number | null }[];
  /** `decodeSeconds` runs from the first token to the last. */
  readonly stats: { readonly decodeSeconds: number; readonly drafted: number; readonly accepted: number };
}

export interface Generator {
  readonly device: string;
  generate(prompt: string | number[], request: Request): Promise<Reply>;
  dispose(): Promise<void>;
}

export type OpeningOptions = Pick<DecodingOptions, "backend" | "device" | "threads"> &
  Pick<LocateOptions, "base" | "cacheDir" | "signal">;

export type LoadGenerator = (model: string, options: OpeningOptions) => Promise<Generator>;
