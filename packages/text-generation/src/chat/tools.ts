import { InputError, isInputError, isRecord, refuseIf } from "@offramp/base";
import { z } from "zod";
import type { JsonSchema } from "../grammar/format.js";
import { resolveSchema, type StandardSchema } from "../grammar/schema-option.js";
import type { Parse } from "./types.js";

export interface Tool {
  readonly name: string;
  readonly description?: string | null | undefined;
  /** A JSON Schema of an object, or a Standard Schema such as zod's. Default: no arguments. */
  readonly parameters?: JsonSchema | StandardSchema | null | undefined;
}

/** A name asks for exactly one call of that tool. */
export type ToolChoice =
  | "none"
  | "auto"
  | "required"
  | { readonly name: string }
  | { readonly allowed: readonly string[]; readonly required?: boolean | undefined };

export interface ToolOptions {
  readonly tools?: readonly (Tool | { readonly type: "function"; readonly function: Tool })[] | undefined;
  /** Default: auto. */
  readonly toolChoice?: ToolChoice | undefined;
  /** Whether a reply may hold several calls. Default: true. */
  readonly parallelToolCalls?: boolean | undefined;
}

export interface ToolDefinition {
  readonly name: string;
  readonly description: string;
  readonly parameters: Readonly<Record<string, unknown>>;
}

/** The model is shown only the tools that it may call. */
export interface CallableTools {
  readonly tools: readonly ToolDefinition[];
  readonly isRequired: boolean;
  readonly isParallel: boolean;
}

const MOST_TOOLS = 128;
/** Of all their definitions, as JSON. */
const MOST_CHARACTERS = 200_000;
const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false } as const;

const toolSchema = z.strictObject(
  {
    type: z.literal("function").optional(),
    // A name stands unquoted in some models' calls.
    name: z.string("give a name").regex(/^[\w.:-]{1,128}$/, "give 1 to 128 letters, digits or any of _ . : -"),
    description: z.string().nullish(),
    parameters: z.custom<Tool["parameters"]>().nullish(),
    // Arguments always match.
    strict: z.boolean().nullish(),
  },
  { error: ({ code }) => (code === "invalid_type" ? "give { name, description, parameters }" : undefined) },
);
const unwrapped = (tool: unknown): unknown => (isRecord(tool) && isRecord(tool.function) ? tool.function : tool);

export const toolOptionsSchema = z.object({
  tools: z
    .array(z.unknown())
    .max(MOST_TOOLS, `give at most ${MOST_TOOLS}`)
    .pipe(z.array(z.preprocess(unwrapped, toolSchema)))
    .default([]),
  toolChoice: z
    .union(
      [
        z.enum(["none", "auto", "required"]),
        z.strictObject({ name: z.string() }),
        z.strictObject({ allowed: z.array(z.string()), required: z.boolean().optional() }),
      ],
      'give "none", "auto", "required", { name } or { allowed, required }',
    )
    .default("auto"),
  parallelToolCalls: z.boolean().default(true),
});

type Checked = z.output<typeof toolOptionsSchema>;

/** The key of a tool's schema, in errors. */
export const parametersOf = (name: string): string => `tools.${name}.parameters`;

function chosenTools({ tools, toolChoice }: Checked): Checked["tools"] {
  const names = tools.map(({ name }) => name);
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  refuseIf(repeated, `Two of the \`tools\` are named ${repeated}. Give each its own name.`);
  if (typeof toolChoice === "string") return toolChoice === "none" ? [] : tools;
  const chosen = "name" in toolChoice ? [toolChoice.name] : toolChoice.allowed;
  const unknown = chosen.find((name) => !names.includes(name));
  if (unknown === undefined) return tools.filter(({ name }) => chosen.includes(name));
  throw new InputError(
    `\`toolChoice\` names ${JSON.stringify(unknown.slice(0, 128))}, which is not among the \`tools\`. Add it to them.`,
  );
}

function resolveTool({ name, description, parameters }: Checked["tools"][number]): ToolDefinition & { parse: Parse } {
  const refusal = (problem: string): InputError => new InputError(problem, { key: parametersOf(name) });
  const isEmpty = isRecord(parameters) && !("~standard" in parameters) && Object.keys(parameters).length === 0;
  let resolved: ReturnType<typeof resolveSchema>;
  try {
    resolved = resolveSchema(isEmpty ? NO_ARGUMENTS : (parameters ?? NO_ARGUMENTS));
  } catch (error) {
    throw isInputError(error) ? refusal(error.problem) : error;
  }
  const { json, parse } = resolved;
  if (!isRecord(json) || (json.type ?? "object") !== "object") throw refusal('Give a schema of "type": "object".');
  // Which dialect it is in means nothing to a model.
  const { $schema: _, ...schema } = json;
  return { name, description: description ?? "", parameters: { type: "object", ...schema }, parse };
}

/** The tools that the reply may call, if any, and what reads each one's arguments. */
export function resolveTools(options: Checked): { callable?: CallableTools; parsers: ReadonlyMap<string, Parse> } {
  const { toolChoice: choice, parallelToolCalls } = options;
  const isNamed = typeof choice === "object" && "name" in choice;
  const isRequired = typeof choice === "string" ? choice === "required" : "name" in choice || choice.required === true;
  const resolved = chosenTools(options).map(resolveTool);
  const parsers = new Map(resolved.map(({ name, parse }) => [name, parse]));
  const tools = resolved.map(({ parse: _, ...tool }) => tool);
  refuseIf(isRequired && tools.length === 0, "`toolChoice` requires a call, but there are no `tools` that it allows.");
  const { length } = JSON.stringify(tools);
  refuseIf(
    length > MOST_CHARACTERS,
    `The \`tools\` have ${length} characters as JSON, and the limit is ${MOST_CHARACTERS}. Give fewer or shorter ones.`,
  );
  if (tools.length === 0) return { parsers };
  return { callable: { tools, isRequired, isParallel: parallelToolCalls && !isNamed }, parsers };
}
