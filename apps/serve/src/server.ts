import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "@offramp/base";
import { Access } from "./access.js";
import { createApp } from "./http.js";
import type { Log } from "./log.js";
import { Metrics } from "./metrics.js";
import { type Hooks, modelLoader } from "./model-loader.js";
import { Queue } from "./queue.js";
import { ROUTES } from "./routes/index.js";
import type { Service } from "./service.js";
import type { ServeSettings } from "./settings.js";
import { Supervisor, unavailable } from "./supervisor.js";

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
  readonly service: Service;
  /** Resolves once the model is loaded, and rejects if it cannot be. */
  readonly ready: Promise<void>;
  /** Refuses new requests, gives open ones `drainSeconds` to finish, and stops. */
  close(): Promise<void>;
}

/** Listens at once, so that `/health` can say that the model is loading. */
export async function startServer(
  settings: ServeSettings,
  log: Log,
  onDownload?: Hooks["onDownload"],
): Promise<Server> {
  const { host, port, drainSeconds, modelName = settings.model } = settings;
  const access = new Access(settings);
  const load = modelLoader(settings, { onDownload, onNotice: (message) => log("warn", message) });
  const supervisor = new Supervisor(load, log, settings.limits.passSeconds);
  const queue = new Queue(settings);
  const metrics = new Metrics(queue, supervisor);
  const service = { settings, modelName, startedAt: Math.floor(Date.now() / 1000), supervisor, queue, metrics, log };
  const { app, open } = createApp(service, access, ROUTES);
  await app.listen({ host, port }).catch((error: NodeJS.ErrnoException) => {
    const problem = LISTENING_PROBLEMS[error.code ?? ""];
    throw problem ? new InputError(`Cannot listen on ${host}, port ${port}: ${problem}.`) : error;
  });
  const bound = app.server.address() as AddressInfo;

  const waitForOpen = (seconds: number): Promise<unknown> =>
    Promise.race([Promise.all([...open.values()].map(({ ended }) => ended)), sleep(1000 * seconds, 0, { ref: false })]);

  return {
    url: `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
    service,
    ready: supervisor.start(),
    async close(): Promise<void> {
      supervisor.drain();
      await waitForOpen(drainSeconds);
      for (const exchange of open.values()) exchange.abort(unavailable("draining"));
      await waitForOpen(LAST_WORDS_SECONDS);
      await Promise.all([app.close(), supervisor.stop()]);
    },
  };
}
