// The `schema` of a request, on the caller's thread: what the engine is sent, and what becomes of its reply.
import { InputError, isRecord } from "@offramp/base";
import type { ChatMessage } from "@offramp/tokenizer";
import { z } from "zod";
import { type JsonSchema, plainSchema } from "./format.js";
import { FORMAT_PATTERNS } from "./string-formats.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<Value> = { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** What is used of https://standardschema.dev, which zod, ArkType and Valibot follow. */
export interface StandardSchema<Value = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Verdict<Value> | Promise<Verdict<Value>>;
    readonly types?: { readonly output: Value } | undefined;
    readonly jsonSchema?: { readonly input: (options: { readonly target: "draft-2020-12" }) => unknown } | undefined;
  };
}

export interface ResolvedSchema<Value> {
  readonly json: JsonSchema;
  /** The value of a finished reply. */
  parse(text: string): Promise<Value>;
}

function isStandard<Value>(schema: unknown): schema is StandardSchema<Value> {
  const object = Object(schema);
  // zod hides the property on the JSON Schemas that it makes, which may have been edited since.
  const isPlain = Object.getPrototypeOf(object) === Object.prototype;
  return isPlain ? Object.keys(object).includes("~standard") : "~standard" in object;
}

/** Of the schema's input, since the model writes what the schema then parses. */
function jsonSchemaOf(schema: StandardSchema): unknown {
  const { jsonSchema } = schema["~standard"];
  const key = "schema";
  if (!jsonSchema && !("_zod" in schema))
    throw new InputError("This schema cannot give its JSON Schema. Use zod 4, or convert it and give that.", { key });
  try {
    if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12" });
    return z.toJSONSchema(schema as unknown as z.ZodType, { io: "input" });
  } catch (cause) {
    throw new InputError(`${(cause as Error).message}. Use only types that JSON has.`, { key, cause });
  }
}

function describeIssue({ message, path = [] }: Issue): string {
  const place = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
  return place ? `${place}: ${message}` : message;
}

export function resolveSchema<Value>(schema: JsonSchema | StandardSchema<Value>): ResolvedSchema<Value> {
  if (!isStandard<Value>(schema)) return { json: plainSchema(schema), parse: async (text) => JSON.parse(text) };
  return {
    json: plainSchema(jsonSchemaOf(schema)),
    async parse(text: string): Promise<Value> {
      const verdict = await schema["~standard"].validate(JSON.parse(text));
      if (!verdict.issues) return verdict.value;
      const issues = verdict.issues.map(describeIssue).join("; ");
      const problem = `The reply fails a check that JSON Schema cannot state (${issues}). Say it in the prompt, or ask again.`;
      throw new InputError(`${problem} The reply was ${text}`, { key: "schema", fault: "invalid-value" });
    },
  };
}

/** zod's bounds on every integer, and the name of the draft, tell a model nothing. */
function withoutNoise(key: string, value: unknown): unknown {
  const isSafeBound = /^m(in|ax)imum$/.test(key) && Math.abs(value as number) === Number.MAX_SAFE_INTEGER;
  if (isSafeBound || (key === "$schema" && typeof value === "string")) return undefined;
  // The pattern of a well-known format is long, and says the same.
  return isRecord(value) && FORMAT_PATTERNS.has(value.format as string) ? { ...value, pattern: undefined } : value;
}

/** Tells the model the schema, after the last user's message. A mask alone hides the descriptions, and the keys to come. */
export function describeSchema<Message extends ChatMessage>(messages: readonly Message[], json: JsonSchema): Message[] {
  const request = `Answer with JSON that matches this JSON Schema:\n${JSON.stringify(json, withoutNoise)}`;
  const last = messages.findLastIndex(({ role }) => role === "user");
  const told = last < 0 ? messages.findLastIndex(({ role }) => role === "system") : last;
  return messages.map((message, at) =>
    at === told ? { ...message, content: `${message.content}\n\n${request}` } : message,
  );
}
