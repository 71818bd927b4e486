import { createRequire } from "node:module";
import { z } from "zod";
import { errorSchema } from "../errors.js";
import { defineSiteRoute, type Route } from "../route.js";

function contentOf(schemas: Readonly<Record<string, z.ZodType>>, io: "input" | "output"): object {
  return Object.fromEntries(
    Object.entries(schemas).map(([type, schema]) => {
      const { $schema: _, ...json } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
      return [type, { schema: json }];
    }),
  );
}

function operationOf({ url, summary, kinds, body, replies = {}, isPublic, hasBareErrors }: Route): object {
  const error = { "application/json": hasBareErrors ? z.string() : errorSchema };
  return {
    summary,
    ...(kinds && { description: `The kinds of model that it takes: ${kinds.join(", ")}.` }),
    ...(isPublic && { security: [] }),
    ...(url.endsWith("*") && {
      parameters: [{ name: "model", in: "path", required: true, schema: { type: "string" } }],
    }),
    ...(body && { requestBody: { required: true, content: contentOf({ "application/json": body }, "input") } }),
    responses: {
      200: { description: "The reply or, in a stream, each event's data", content: contentOf(replies, "output") },
      default: { description: "An error", content: contentOf(error, "output") },
    },
  };
}

export function openApiRoute(routes: readonly Route[]): Route {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const document = {
    openapi: "3.1.0",
    info: { title: "Offramp", version },
    // The empty requirement is for a server that has no key.
    security: [{ apiKey: [] }, {}],
    components: { securitySchemes: { apiKey: { type: "http", scheme: "bearer" } } },
    paths: Object.fromEntries(
      routes.map((route) => [route.url.replace("*", "{model}"), { [route.method.toLowerCase()]: operationOf(route) }]),
    ),
  };
  return defineSiteRoute({ method: "GET", url: "/openapi.json", handle: () => document });
}
