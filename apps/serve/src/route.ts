import { z } from "zod";
import { HttpError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import type { Kind, Model } from "./model.js";
import type { Service } from "./service.js";
import type { Site } from "./site.js";

/** One description gives the handler, the check of its body and its part of the OpenAPI document. */
interface Description<Body> {
  readonly method: "GET" | "POST" | "PUT";
  /** A last part of * is a parameter, which may hold slashes. */
  readonly url: string;
  readonly summary?: string;
  readonly body?: z.ZodType<Body>;
  /** By media type: the reply or, for a stream, each of its events. */
  readonly replies?: Readonly<Record<string, z.ZodType>>;
  /** Answers without the key. */
  readonly isPublic?: boolean;
  /** Asked so often that it is logged only when it fails. */
  readonly isQuiet?: boolean;
  /** Its errors are bare JSON strings. */
  readonly hasBareErrors?: boolean;
}

/** One that is answered by the model which its body's `model` names. */
interface ModelRoute<Body, Of extends Kind> extends Description<Body> {
  /** In the order preferred for a request that names no model. Default: a generator. */
  readonly kinds?: readonly Of[];
  /** Whether such a request gets a model with a chat template before any other. */
  readonly needsChat?: boolean;
  /** The same, for any other test. It sees the body unchecked. */
  prefers?(model: Model<Of>, body: Readonly<Record<string, unknown>>): unknown;
  /** Gives the reply's body, unless it has sent events. */
  handle(request: { body: Body; exchange: Exchange; service: Service<Of> }): unknown;
}

/** One that is about the whole server, and has no body. */
interface SiteRoute extends Description<never> {
  readonly kinds?: undefined;
  handle(request: { exchange: Exchange; site: Site }): unknown;
}

export type Route = SiteRoute | (ModelRoute<unknown, Kind> & { readonly kinds: readonly Kind[] });

export const defineRoute = <Body, Of extends Kind = "generator">(route: ModelRoute<Body, Of>): Route =>
  ({ kinds: ["generator"], ...route }) as Route;

export const defineSiteRoute = (route: SiteRoute): Route => route;

const MOST_PROBLEMS_TOLD = 3;
const LONGEST_MESSAGE = 500;

/** Without recursion, and no further than `most`. */
function holdsMoreThan(body: unknown, most: number): boolean {
  const unread = [body];
  for (let count = 0; unread.length > 0; ) {
    const value = unread.pop();
    const children = typeof value === "object" && value !== null ? Object.values(value) : [];
    count += children.length;
    if (count > most) return true;
    for (const child of children) unread.push(child);
  }
  return false;
}

const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;

/** Some clients send every parameter that they know of, with null, [] or {} for those that they do not use. */
function withoutUnusedFields(schema: z.ZodType, body: unknown): unknown {
  if (!(schema instanceof z.ZodObject) || typeof body !== "object" || body === null || Array.isArray(body)) return body;
  return Object.fromEntries(
    Object.entries(body).filter(([key, value]) => !isEmpty(value) || Object.hasOwn(schema.shape, key)),
  );
}

/** Finding fault with each of a million values would hold up every other request, so there may be only `mostValues`. */
export function parseBody<Body>(schema: z.ZodType<Body>, body: unknown, mostValues: number): Body {
  if (holdsMoreThan(body, mostValues))
    throw new HttpError(400, `The body holds more than ${mostValues} values. Split the request up.`);
  const { data, error } = schema.safeParse(withoutUnusedFields(schema, body));
  if (!error) return data;
  const problems = error.issues.slice(0, MOST_PROBLEMS_TOLD).map((issue) => {
    const [path, message] =
      issue.code === "unrecognized_keys"
        ? [[...issue.path, issue.keys[0]], "this server has no such parameter"]
        : [issue.path, issue.message];
    return { param: path.join(".").slice(0, 100) || undefined, message };
  });
  const told = problems.map(({ param = "The body", message }) => `${param}: ${message}.`).join(" ");
  throw new HttpError(400, told.slice(0, LONGEST_MESSAGE), { param: problems[0]?.param });
}
