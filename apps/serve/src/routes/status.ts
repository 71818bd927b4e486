import { z } from "zod";
import { HEALTHS } from "../models.js";
import { defineSiteRoute, type Route } from "../route.js";

export const statusRoutes: readonly Route[] = [
  defineSiteRoute({
    method: "GET",
    url: "/health",
    summary: "200 if every model is ok, or only some (degraded); otherwise 503, with the same body",
    replies: { "application/json": z.object({ status: z.enum(HEALTHS) }) },
    isPublic: true,
    isQuiet: true,
    handle({ exchange, site: { models } }) {
      const status = models.health;
      exchange.reply.code(status === "ok" || status === "degraded" ? 200 : 503);
      return { status };
    },
  }),
  defineSiteRoute({
    method: "GET",
    url: "/metrics",
    summary: "Metrics for Prometheus",
    replies: { "text/plain": z.string() },
    isQuiet: true,
    handle({ exchange, site: { metrics } }) {
      exchange.reply.type(metrics.registry.contentType);
      return metrics.registry.metrics();
    },
  }),
];
