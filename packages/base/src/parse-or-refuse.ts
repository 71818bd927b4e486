import { InputError } from "./input-error.js";

interface Issue {
  readonly path: readonly PropertyKey[];
  readonly message: string;
  /** Those that a strict object does not have. */
  readonly keys?: readonly string[];
}

/** As much of a zod schema as is used here, so that this package loads without zod. */
interface Schema<Output> {
  readonly shape?: object;
  safeParse(input: unknown): { success: true; data: Output } | { success: false; error: { issues: readonly Issue[] } };
}

const bare = (key: string): string => key.replace(/[-_]/g, "").toLowerCase();

function describe({ path, message, keys }: Issue, { shape = {} }: Schema<unknown>): string[] {
  if (!keys) return [path.length > 0 ? `\`${path.join(".")}\`: ${message}` : message];
  return keys.map((key) => {
    const meant = path.length === 0 && Object.keys(shape).find((name) => bare(name) === bare(key));
    return `There is no option ${[...path, key].join(".")}${meant ? `, but there is ${meant}` : ""}`;
  });
}

/** Fills in a zod schema's defaults, or throws an `InputError` that names every wrong setting, with the key of the first. */
export function parseOrRefuse<Output>(schema: Schema<Output>, settings: unknown): Output {
  const result = schema.safeParse(settings);
  if (result.success) return result.data;
  const { issues } = result.error;
  const problem = `${issues.flatMap((issue) => describe(issue, schema)).join("; ")}.`;
  throw new InputError(problem, { key: issues.find(({ path, keys }) => path.length > 0 && !keys)?.path.join(".") });
}
