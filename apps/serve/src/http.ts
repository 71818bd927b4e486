// Puts the routes on Fastify, behind the checks that they all share.
import { isInputError, isRecord } from "@offramp/base";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Access } from "./access.js";
import { errorBody, HttpError } from "./errors.js";
import { Exchange } from "./exchange.js";
import type { Kind } from "./model.js";
import { parseBody, type Route } from "./route.js";
import { mostValues, type Service } from "./service.js";
import type { Site } from "./site.js";

const RETRY_SECONDS = 1;
/** Longer than the idle time of common load balancers, which would otherwise reuse a connection as it closes. */
const KEEP_ALIVE_MS = 72_000;

const routeOf = (request: FastifyRequest): Route | undefined =>
  (request.routeOptions.config as { route?: Route } | undefined)?.route;

/** `open` holds the exchanges that have not ended. */
export function createApp(
  site: Site,
  access: Access,
  routes: readonly Route[],
): { app: FastifyInstance; open: ReadonlyMap<FastifyRequest, Exchange> } {
  const { settings, metrics, log } = site;
  const { bodyBytes, stallSeconds } = settings.limits;
  const open: Map<FastifyRequest, Exchange> = new Map();
  const services: WeakMap<Exchange, Service<Kind>> = new WeakMap();

  function answer(route: Route, given: unknown, exchange: Exchange): unknown {
    if (!route.kinds) return route.handle({ exchange, site });
    // The body's limits are its model's, so the name is read first. One that is not a string is refused with the rest.
    const fields = isRecord(given) ? given : {};
    const name = typeof fields.model === "string" ? fields.model : undefined;
    const service = site.models.find(name, route.kinds, (model) =>
      route.needsChat ? model.tokenizer.hasChatTemplate : route.prefers?.(model, fields),
    );
    services.set(exchange, service);
    const body = route.body && parseBody(route.body, given, mostValues(service));
    return route.handle({ body, exchange, service });
  }

  function explain(error: unknown): HttpError {
    if (error instanceof HttpError) return error;
    if (isInputError(error)) return new HttpError(400, error.message);
    // Fastify's own errors have a status.
    const { statusCode = 500, message, stack } = error as FastifyError;
    if (statusCode === 413) return new HttpError(413, `The body is larger than the limit of ${bodyBytes} bytes.`);
    if (statusCode === 415) return new HttpError(415, "Send the body as JSON, with Content-Type: application/json.");
    if (statusCode < 500) return new HttpError(statusCode, message);
    log("error", "A request failed", { cause: stack });
    return new HttpError(500, "The server failed. Its log has the cause.");
  }

  function sendError(thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const error = explain(thrown);
    if (error.status === 429 || error.status === 503) reply.header("retry-after", RETRY_SECONDS);
    // Or Node would wait for the rest of a body that nobody wants.
    if (!request.raw.complete) reply.header("connection", "close");
    if (error.status === 401) reply.header("www-authenticate", "Bearer");
    const body = routeOf(request)?.hasBareErrors ? error.message : errorBody(error);
    reply.code(error.status).type("application/json; charset=utf-8").send(JSON.stringify(body));
  }

  const app = Fastify({
    bodyLimit: bodyBytes,
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionTimeout: 1000 * stallSeconds,
    // For a client that sends a byte now and then.
    requestTimeout: 4000 * stallSeconds,
    forceCloseConnections: true,
    frameworkErrors: (_, request, reply) => sendError(new HttpError(400, "The URL is malformed."), request, reply),
  });
  // A page on any site may post plain text here without asking first, but not JSON.
  app.removeContentTypeParser("text/plain");
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }, reply) => {
    const allowed = routes.filter((route) => route.url === url.split("?")[0]).map((route) => route.method);
    if (allowed.length === 0) throw new HttpError(404, "There is no such route. /openapi.json lists them.");
    reply.header("allow", allowed.join(", "));
    throw new HttpError(405, `This route takes ${allowed.join(" or ")}, not ${method}.`);
  });

  app.addHook("onRequest", async (request, reply) => {
    const route = routeOf(request);
    const exchange = new Exchange(reply, stallSeconds);
    open.set(request, exchange);
    void exchange.ended.then((status) => {
      open.delete(request);
      const service = services.get(exchange);
      metrics.requests.inc({ route: route?.url ?? "none", status, ...service?.metrics.labels });
      if (!exchange.logged || (route?.isQuiet && status < 400)) return;
      const seconds = Number(exchange.seconds.toFixed(3));
      const fields = { method: request.method, route: route?.url, model: service?.modelName, status, seconds };
      log(status < 500 ? "info" : "warn", "request", { ...fields, ...exchange.logged });
    });
    reply.header("x-content-type-options", "nosniff");
    access.checkHost(request.headers.host);
    if (!route?.isPublic) access.checkKey(request.headers.authorization);
  });

  for (const route of routes) {
    const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<unknown> => {
      const exchange = open.get(request);
      // Its client left while the body was being read.
      if (!exchange) return reply.hijack();
      try {
        const result = await answer(route, request.body, exchange);
        return exchange.isStreaming ? exchange.endEvents() : result;
      } catch (thrown) {
        if (!exchange.isStreaming) throw thrown;
        const error = explain(thrown);
        return exchange.endEvents({ status: error.status, body: errorBody(error) });
      }
    };
    app.route({ method: route.method, url: route.url, config: { route }, handler });
  }
  return { app, open };
}
