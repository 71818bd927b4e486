import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "@offramp/base";
import { Access } from "./access.js";
import { createApp } from "./http.js";
import type { Log } from "./log.js";
import { Metrics } from "./metrics.js";
import type { Hooks } from "./model-loader.js";
import { Models } from "./models.js";
import { ROUTES } from "./routes/index.js";
import type { ServeSettings } from "./settings.js";
import type { Site } from "./site.js";
import { unavailable } from "./supervisor.js";

/** For the errors of requests that were cut short to reach their clients. */
const LAST_WORDS_SECONDS = 1;

const LISTENING_PROBLEMS: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use. Stop what is using it, or choose another --port",
  EACCES: "this user may not use that port. Choose a --port above 1023",
  EADDRNOTAVAIL: "this machine does not have that address. Choose another --host",
  ENOTFOUND: "no address has that name. Choose another --host",
  EAI_AGAIN: "no address was found for that name. Choose another --host",
};

export interface Server {
  readonly url: string;
  readonly site: Site;
  /** Resolves once every model is loaded, and rejects if one cannot be. */
  readonly ready: Promise<void>;
  /** Refuses new requests, gives open ones `drainSeconds` to finish, and stops. */
  close(): Promise<void>;
}

/** Listens at once, so that `/health` can say that the models are loading. */
export async function startServer(
  settings: ServeSettings,
  log: Log,
  onDownload?: Hooks["onDownload"],
): Promise<Server> {
  const { host, port, drainSeconds } = settings;
  const access = new Access(settings);
  const metrics = new Metrics();
  const models = new Models(settings, metrics, log, onDownload);
  const site = { settings, startedAt: Math.floor(Date.now() / 1000), models, metrics, log };
  const { app, open } = createApp(site, access, ROUTES);
  await app.listen({ host, port }).catch((error: NodeJS.ErrnoException) => {
    const problem = LISTENING_PROBLEMS[error.code ?? ""];
    throw problem ? new InputError(`Cannot listen on ${host}, port ${port}: ${problem}.`) : error;
  });
  const bound = app.server.address() as AddressInfo;

  const waitForOpen = (seconds: number): Promise<unknown> =>
    Promise.race([Promise.all([...open.values()].map(({ ended }) => ended)), sleep(1000 * seconds, 0, { ref: false })]);

  return {
    url: `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
    site,
    ready: models.start(),
    async close(): Promise<void> {
      models.drain();
      await waitForOpen(drainSeconds);
      for (const exchange of open.values()) exchange.abort(unavailable("draining"));
      await waitForOpen(LAST_WORDS_SECONDS);
      await Promise.all([app.close(), models.stop()]);
    },
  };
}
