// What the backends that hold only fp32 and bf16 weights share.
import { InputError } from "@offramp/base";
import type { Backend } from "./backend.js";
import type { MatrixSpec, WeightType } from "./decoding.js";
import type { RoundedRows } from "./grids.js";

const needsNative = (types: readonly string[], backend: string): InputError =>
  new InputError(
    `${types.join(" and ")} weights need the native backend. With ${backend}, use \`weightType\` fp32 or bf16.`,
  );

/** For a whole model, so that the refusal names its type and not the wider one of its vocabulary. */
export function checkWeightType({ name, weightTypes }: Backend, type: WeightType): void {
  if (!weightTypes.includes(type)) throw needsNative([type], name);
}

export function floatTypeOf(type: MatrixSpec["type"], backend: string): "fp32" | "bf16" {
  const types = typeof type === "string" ? [type] : [...new Set(type.map((band) => band.type))];
  const [only] = types;
  if (types.length === 1 && (only === "fp32" || only === "bf16")) return only;
  throw needsNative(types, backend);
}

export function floatRows(values: Float32Array | RoundedRows): Float32Array {
  if ("grid" in values) throw new TypeError(`A matrix of floats cannot take rows of ${values.grid}`);
  return values;
}
