import { lstat, readdir, realpath } from "node:fs/promises";
import { extname } from "node:path";
import { explainingFileErrors, InputError, unlessMissing } from "@offramp/base";
import { isGgufName } from "./gguf/file-names.js";
import { checkIsOutsideRuns } from "./kept-weights.js";

/** Endings that promise a file of some format, which a folder of that name would pass itself off as. */
const FILE_ENDING: RegExp =
  /^\.(ggml|llamafile|onnx|ort|safetensors|bin|pt|pth|pte|ckpt|pkl|npz|h5|keras|pb|tflite|mlmodel|mlpackage|engine|nemo|json|zip|7z|tar|tgz|gz|bz2|xz|zst)$/i;

/** Refuses a place where a folder would be taken for something else, or would replace anything but an empty folder. */
async function checkFolderTarget(out: string): Promise<void> {
  const names = await readdir(out).catch(({ code }: NodeJS.ErrnoException) => {
    if (code === "ENOENT") return [];
    const problem =
      code === "ENOTDIR" ? "a file has that name, or that of a folder above it" : `it cannot be listed (${code})`;
    throw new InputError(`Cannot write the folder ${out}: ${problem}. Choose another \`out\`.`);
  });
  const ending = extname(out);
  if (isGgufName(ending))
    throw new InputError(`${out} is a folder's name. For a GGUF file, give \`out\` without the slash at its end.`);
  if (FILE_ENDING.test(ending)) {
    throw new InputError(
      `${out} names a ${ending} file, which export cannot write: it writes a folder of safetensors weights with their ` +
        `config, or a GGUF file. Give \`out\` a name without ${ending}, or one that ends in .gguf.`,
    );
  }
  if (names.length > 0)
    throw new InputError(`${out} is not empty. Choose another \`out\`, or delete that folder first.`);
  checkIsOutsideRuns(out);
  // The finished folder takes the empty one's place, which would leave the user's shell in a deleted one.
  if ((await realpath(out).catch(() => undefined)) === process.cwd()) {
    throw new InputError(
      `${out} is the working folder, which cannot be replaced. Give \`out\` a new folder inside it.`,
    );
  }
}

/** Refuses an `out` that `exportModel` would, so that a caller can ask before it downloads a model. */
export async function checkExportTarget(out: string, { weightType }: { weightType?: unknown } = {}): Promise<void> {
  if (!isGgufName(out)) {
    if (weightType === undefined) return checkFolderTarget(out);
    throw new InputError(
      "`weightType` is for a GGUF file, since a folder keeps its tensors' types. End `out` in .gguf, or for a smaller " +
        'folder run "offramp quantize".',
    );
  }
  if (await explainingFileErrors("write", out, () => unlessMissing(lstat(out))))
    throw new InputError(`${out} exists. Choose another \`out\`, or delete it first.`);
  checkIsOutsideRuns(out);
}
