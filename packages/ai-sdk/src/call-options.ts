// The AI SDK's settings of a call, as a generator's options.
import type { LanguageModelV3CallOptions, SharedV3Warning } from "@ai-sdk/provider";
import type { ChatOptions } from "@offramp/text-generation";

/** A schema's title and description are annotations, which the model reads with it. */
function schemaOf({ responseFormat: format }: LanguageModelV3CallOptions): ChatOptions["schema"] {
  if (format?.type !== "json") return undefined;
  const { name, description, schema = { type: "object" } } = format;
  return { ...schema, ...(name && { title: name }), ...(description && { description }) };
}

function toolOptionsOf({ tools = [], toolChoice }: LanguageModelV3CallOptions): ChatOptions {
  const functions = tools
    .filter((tool) => tool.type === "function")
    .map(({ name, description, inputSchema }) => ({ name, description, parameters: { ...inputSchema } }));
  if (functions.length === 0) return {};
  return {
    tools: functions,
    toolChoice: toolChoice?.type === "tool" ? { name: toolChoice.toolName } : toolChoice?.type,
  };
}

export function optionsOf(call: LanguageModelV3CallOptions, isChat: boolean): ChatOptions {
  const { temperature, topK, topP, presencePenalty, frequencyPenalty, seed } = call;
  return {
    ...{ temperature, topK, topP, presencePenalty, frequencyPenalty, seed },
    ...{ maxTokens: call.maxOutputTokens, stop: call.stopSequences, schema: schemaOf(call) },
    ...(isChat && toolOptionsOf(call)),
    // The generator checks these, and refuses any that it does not know.
    ...call.providerOptions?.offramp,
  };
}

/** What `optionsOf` leaves out. */
export function warningsOf({ tools = [] }: LanguageModelV3CallOptions, isChat: boolean): SharedV3Warning[] {
  const unsupported = (feature: string, details: string): SharedV3Warning[] => [
    { type: "unsupported", feature, details },
  ];
  if (!isChat) return tools.length > 0 ? unsupported("tools", "Calling tools takes a chat template.") : [];
  return tools.flatMap((tool) => {
    if (tool.type === "provider") return unsupported(`provider tool ${tool.id}`, "Offramp has no tools of its own.");
    if (!tool.inputExamples?.length) return [];
    return unsupported(`inputExamples of ${tool.name}`, "addToolInputExamplesMiddleware puts them in its description.");
  });
}
