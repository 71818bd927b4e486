import { InputError, openSafetensors, type TensorSource, writeSafetensors } from "@offramp/checkpoint";
import type { Ops } from "@offramp/kernels";
import type { Parameter } from "@offramp/transformer";
import type { Placement } from "./families/family.js";

export type Placer = (parameterName: string) => Placement;

/** A tensor in a file, and the part of a parameter that it holds. */
interface Piece {
  readonly name: string;
  /** As stored. */
  readonly shape: readonly number[];
  readonly transposed: boolean;
  readonly offset: number;
  readonly size: number;
}

function piecesOf(parameter: Parameter, { names, transposed = false }: Placement): Piece[] {
  const [allRows = 1, ...rest] = parameter.shape;
  const rowSize = parameter.size / allRows;
  let end = 0;
  return names.map((name, index) => {
    const rows = names.length > 1 ? (parameter.rowBlocks[index] as number) : allRows;
    const size = rows * rowSize;
    end += size;
    return { name, shape: transposed ? [...rest, rows] : [rows, ...rest], transposed, offset: end - size, size };
  });
}

/** `values` is [rows, anything]. Works in bands of rows, so that both sides stay in the cache. */
function transpose(values: Float32Array, rows: number): Float32Array {
  const band = 16;
  const columns = values.length / rows;
  const result = new Float32Array(values.length);
  for (let first = 0; first < rows; first += band) {
    const end = Math.min(rows, first + band);
    for (let column = 0; column < columns; column++) {
      for (let row = first; row < end; row++) result[column * rows + row] = values[row * columns + column] as number;
    }
  }
  return result;
}

export async function writeWeights(
  path: string,
  ops: Ops,
  parameters: readonly Parameter[],
  place: Placer,
): Promise<void> {
  const tensors = parameters.flatMap((parameter) =>
    piecesOf(parameter, place(parameter.name)).map(
      ({ name, shape, transposed, offset, size }): TensorSource => ({
        name,
        shape,
        read: () => {
          const values = ops.read(parameter.value).subarray(offset, offset + size);
          return transposed ? transpose(values, shape[1] as number) : values;
        },
      }),
    ),
  );
  await writeSafetensors(path, tensors, { format: "pt" });
}

/**
 * Fills the parameters, one tensor at a time. A name may be stored without `optionalPrefix`. `unwanted` names tensors
 * that would show that the file has more layers than the model.
 */
export async function readWeights(
  path: string,
  ops: Ops,
  parameters: readonly Parameter[],
  place: Placer,
  { optionalPrefix = "", unwanted = [] }: { optionalPrefix?: string; unwanted?: readonly string[] } = {},
): Promise<void> {
  const file = await openSafetensors(path);
  const spelling = (name: string): string =>
    file.shape(name) || !name.startsWith(optionalPrefix) ? name : name.slice(optionalPrefix.length);
  const refuse = (name: string, problem: string): never => {
    throw new InputError(`In ${path}, the tensor ${name} ${problem}. The folder's files do not belong together.`);
  };
  const storedName = ({ name, shape }: Piece): string => {
    const stored = spelling(name);
    const found = file.shape(stored);
    if (found?.join() === shape.join()) return stored;
    return refuse(name, found ? `has the shape [${found}], where the config needs [${shape}]` : "is missing");
  };
  try {
    for (const name of unwanted) if (file.shape(spelling(name))) refuse(name, "shows more layers than the config has");
    for (const parameter of parameters) {
      const pieces = piecesOf(parameter, place(parameter.name)).map((piece) => ({ ...piece, name: storedName(piece) }));
      const values = new Float32Array(parameter.size);
      for (const { name, shape, transposed, offset } of pieces) {
        const stored = await file.read(name);
        values.set(transposed ? transpose(stored, shape[0] as number) : stored, offset);
      }
      parameter.set(ops, values);
    }
  } finally {
    await file.close();
  }
}
