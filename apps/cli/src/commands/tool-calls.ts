import { readJsonFile, refuseIf } from "@offramp/base";
import type { ChatOptions, ChatReply } from "@offramp/text-generation";

const CHOICES = ["auto", "required", "none"] as const;

/** `tools` is a file's path. The library checks each tool in it. */
export async function toolOptionsOf(config: {
  readonly tools?: string | undefined;
  readonly toolChoice: string;
  readonly parallelToolCalls: boolean;
}): Promise<ChatOptions> {
  const { tools: path, toolChoice: name, parallelToolCalls } = config;
  if (path === undefined) return {};
  const tools = await readJsonFile(path);
  refuseIf(
    !Array.isArray(tools) || tools.length === 0,
    `${path} must hold a list of tools, as [{"name": …, "description": …, "parameters": …}].`,
  );
  const toolChoice = CHOICES.find((choice) => choice === name) ?? { name };
  return { tools: tools as ChatOptions["tools"], toolChoice, parallelToolCalls };
}

/** The reply's text, and then a line of JSON for each call. */
export function withCalls({ text, toolCalls }: ChatReply): string {
  const lines = toolCalls.map(({ name, json }) => `{"name": ${JSON.stringify(name)}, "arguments": ${json}}`);
  return [text, ...lines].filter(Boolean).join("\n");
}
