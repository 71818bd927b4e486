import type { Ops } from "../ops.js";
import { checkIds, joinedRows, sizeOf, type Tensor, type TensorRow } from "../tensor.js";
import { type Handle, TYPES } from "./addon.js";
import type { Device } from "./device.js";

type Storage = "tensor" | "build" | "variable" | "withPart" | "assign" | "read" | "readAll" | "view";
type Moving = "sliceRows" | "stackRows" | "add" | "scale" | "embedding" | "embeddingBackward";

/** Rows `ids` of `table`, in the type that it has. */
export function rowsOf(device: Device, table: Tensor, ids: Int32Array): Handle {
  checkIds(ids, table);
  return device.aten.indexSelect(device.stored(table), 0, device.indices(ids));
}

/** Adds row i of `rows`, in fp32, to row `ids[i]` of `table`. */
export function addToRows(device: Device, table: Tensor, ids: Int32Array, rows: Handle): void {
  // A GPU's indexed sum takes repeated ids in any order. So they are summed first, by a kernel that keeps to one.
  const places: Map<number, number> = new Map();
  for (const id of ids) if (!places.has(id)) places.set(id, places.size);
  const compact = device.indices(ids.map((id) => places.get(id) as number));
  const sums = device.aten.embeddingBackward(rows, compact, places.size, -1, false);
  device.aten.indexAdd_(device.writable(table), 0, device.indices(Int32Array.from(places.keys())), sums);
}

/** The number of calls does not depend on how many rows or tensors there are. */
function stackRows(device: Device, rows: readonly (TensorRow | undefined)[], width: number): Handle {
  const { aten } = device;
  const { sources, places } = joinedRows(rows, width);
  if (rows.length === 0) return aten.zeros([0, width], TYPES.fp32);
  const parts = sources.map((tensor) => (tensor ? device.stored(tensor) : aten.zeros([1, width], TYPES.fp32)));
  const joined = parts.length === 1 ? (parts[0] as Handle) : aten.cat(parts, 0);
  return aten.to(aten.indexSelect(joined, 0, device.indices(places)), TYPES.fp32);
}

/** The ops that make tensors and move their rows. */
export function storageOps(device: Device): Pick<Ops, Storage | Moving> {
  const { aten, session } = device;
  const tensor: Ops["tensor"] = (values, shape) => device.make(() => device.floats(values, shape));
  const read: Ops["read"] = (source) => device.run(() => device.read(device.stored(source)));

  return {
    tensor,
    build: (shape, fill) => {
      const values = new Float32Array(sizeOf(shape));
      fill(values);
      return tensor(values, shape);
    },
    variable: (shape) => device.make(() => aten.zeros(shape, TYPES.fp32)),
    withPart: (variable, first, count, use) => {
      const part = device.make(() => aten.narrow(aten.view(device.writable(variable), [-1]), 0, first, count));
      try {
        use(part);
      } finally {
        part.dispose();
      }
    },
    assign: (variable, values) => device.run(() => session.write(device.writable(variable), values)),
    read,
    readAll: (sources) =>
      device.run(() => {
        if (sources.length === 0) return [];
        const vectors = sources.map((source) => aten.view(device.as(source), [source.size]));
        const joined = device.read(aten.cat(vectors, 0));
        let end = 0;
        return sources.map(({ size }) => {
          end += size;
          return joined.subarray(end - size, end);
        });
      }),
    view: read,

    sliceRows: (input, first, count) =>
      device.make(() => aten.to(aten.narrow(device.stored(input), 0, first, count), TYPES.fp32, false, true)),
    stackRows: (rows, width) => device.make(() => stackRows(device, rows, width)),
    add: (sum, addend) => {
      if (device.own(sum).stored !== TYPES.fp32)
        return device.make(() => aten.add_(device.as(sum), device.stored(addend)), sum);
      device.run(() => aten.add_(device.writable(sum), device.stored(addend)));
      return sum;
    },
    scale: (input, factor, offset = 0) =>
      device.make(() => {
        const scaled = aten.mulNumber(device.as(input), factor);
        return offset === 0 ? scaled : aten.addNumber_(scaled, offset);
      }),

    embedding: ({ value }, ids) => device.make(() => rowsOf(device, value, ids)),
    embeddingBackward: (outputGradient, { value, gradient }, ids) => {
      checkIds(ids, value);
      if (gradient) device.run(() => addToRows(device, gradient, ids, device.as(outputGradient)));
    },
  };
}
