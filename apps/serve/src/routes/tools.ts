// OpenAI's fields for tools. The library checks the tools themselves.
import type { ChatOptions } from "@offramp/text-generation";
import { z } from "zod";
import { refusal } from "../errors.js";
import { LONGEST_NAME } from "../limits.js";
import { onlyAs } from "./other-fields.js";

const type = z.literal("function", "this server has only tools of the type function");
const name = z.string().max(LONGEST_NAME);
const named = z.object({ type, function: z.object({ name }) });
const definition = z.object({
  name,
  description: z.string().nullish(),
  parameters: z.record(z.string(), z.unknown()).nullish().describe("A JSON Schema, which the arguments always match"),
  strict: z.boolean().nullish().describe("Has no effect"),
});
const allowed = z.object({
  type: z.literal("allowed_tools"),
  allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: z.array(named) }),
});

export const toolFields = {
  tools: z.array(z.object({ type, function: definition })).nullish(),
  tool_choice: z
    .union(
      [z.enum(["none", "auto", "required"]), named, allowed],
      'give "none", "auto", "required", or an object of the type function or allowed_tools',
    )
    .nullish(),
  parallel_tool_calls: z.boolean().nullish().describe("Default: true"),
  functions: z.array(z.unknown()).nullish().describe("Only if none may be called: use tools"),
  function_call: onlyAs("none", "auto"),
};

type ToolFields = z.output<z.ZodObject<typeof toolFields>>;

function toolChoiceOf(choice: ToolFields["tool_choice"]): ChatOptions["toolChoice"] {
  if (!choice || typeof choice === "string") return choice ?? undefined;
  if (choice.type === "function") return { name: choice.function.name };
  const { mode, tools } = choice.allowed_tools;
  return { allowed: tools.map((tool) => tool.function.name), required: mode === "required" };
}

/** The field of each tool's keys. The library's key for a schema has the tool's name, where a field has its index. */
export function toolFieldNames({ tools }: Pick<ToolFields, "tools">, within: "function." | ""): Record<string, string> {
  return Object.fromEntries(
    (tools ?? []).flatMap(({ function: { name } }, at) => [
      [`tools.${at}.name`, `tools.${at}.${within}name`],
      [`tools.${name}.parameters`, `tools.${at}.${within}parameters`],
    ]),
  );
}

export function toolOptionsOf(body: ToolFields): ChatOptions {
  if (body.functions?.length && body.function_call !== "none")
    throw refusal("functions", 'give each in tools, as {"type": "function", "function": …}.');
  return {
    tools: body.tools ?? undefined,
    toolChoice: toolChoiceOf(body.tool_choice),
    parallelToolCalls: body.parallel_tool_calls ?? undefined,
  };
}
