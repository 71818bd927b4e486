import { InputError } from "@offramp/base";
import { type BackendOptions, backendOptions, chooseBackend, openBackend } from "../open.js";
import { ComposedDecoding } from "./composed.js";
import { openNativeDecoding } from "./native.js";
import type { DecodingOps, WeightType } from "./ops.js";

export interface DecodingOptions extends Omit<BackendOptions, "precision"> {
  /** What weights are rounded to as they load. Default: `int8` on the native backend, and `fp32` on the others. */
  readonly weightType?: WeightType | undefined;
}

export async function openDecoding(options: DecodingOptions = {}): Promise<DecodingOps> {
  const backend = await chooseBackend(options);
  if (backend === "native") return openNativeDecoding(options.weightType ?? "int8", options);
  const { weightType = "fp32" } = options;
  if (weightType === "int8" || weightType === "int4") {
    throw new InputError(
      `${weightType} weights need the native backend. With ${backend}, use --weight-type fp32 or bf16.`,
    );
  }
  return new ComposedDecoding(
    await openBackend({ ...backendOptions.pick(options), backend, precision: "fp32" }),
    weightType,
  );
}
