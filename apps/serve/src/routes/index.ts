import type { Route } from "../route.js";
import { chatRoute } from "./chat.js";
import { classifyRoute } from "./classify.js";
import { completionsRoute } from "./completions.js";
import { eeLlmRoute } from "./ee-llm.js";
import { embeddingsRoute } from "./embeddings.js";
import { modelRoutes } from "./models.js";
import { openApiRoute } from "./openapi.js";
import { playgroundRoutes } from "./playground.js";
import { rerankRoutes } from "./rerank.js";
import { responsesRoute } from "./responses/route.js";
import { statusRoutes } from "./status.js";
import { tokenRoutes } from "./tokens.js";

const API: readonly Route[] = [
  completionsRoute,
  chatRoute,
  classifyRoute,
  embeddingsRoute,
  ...rerankRoutes,
  responsesRoute,
  ...modelRoutes,
  ...tokenRoutes,
  eeLlmRoute,
  ...statusRoutes,
];

export const ROUTES: readonly Route[] = [...API, openApiRoute(API), ...playgroundRoutes];
