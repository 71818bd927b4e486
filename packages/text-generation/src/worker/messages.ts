import type { DecodingOptions, WeightType } from "@offramp/kernels";
import type { LocatedModel } from "@offramp/models";
import type { Defaults } from "../defaults.js";
import type { Fault } from "../errors.js";
import type { Prompt } from "../prompt.js";
import type { GeneratedToken } from "../results.js";
import type { Ending } from "../sequence.js";
import type { AskedSettings, EngineSettings } from "../settings.js";

export interface EngineFacts {
  readonly device: string;
  readonly weightType: WeightType;
  readonly contextLength: number;
  readonly exits: readonly number[];
  readonly drafter: number | undefined;
  readonly threshold: number | undefined;
  readonly fills: "blanks" | "masks" | undefined;
  readonly defaults: Partial<Defaults>;
  /** The fields of generation_config.json that have no effect here. */
  readonly unapplied: readonly string[];
}

export interface Loading {
  readonly kind: "load";
  readonly folder: LocatedModel;
  readonly backend: Omit<DecodingOptions, "onNotice">;
  readonly exits: readonly number[] | undefined;
  readonly settings: EngineSettings;
}

/** What the caller's thread asks of the worker. `load` comes first. */
export type Call =
  | Loading
  | { readonly kind: "check"; readonly settings: AskedSettings }
  | { readonly kind: "encode" | "generate"; readonly prompt: Prompt; readonly settings: AskedSettings };

export interface Results {
  readonly load: EngineFacts;
  readonly check: Ending["decoding"];
  readonly encode: number[];
  readonly generate: Ending;
}

export type ToWorker = { readonly id: number } & (Call | { readonly kind: "cancel" });

/** What comes before a call's result. */
export type Update = GeneratedToken | { readonly notice: string };

export type SentError = Pick<Error, "name" | "message" | "stack"> & { readonly fault?: Fault | undefined };

/** The worker sends lists of these. A call ends with a result or an error. */
export type FromWorker = { readonly id: number } & (
  | { readonly update: Update }
  | { readonly result: Results[keyof Results] }
  | { readonly error: SentError }
);
