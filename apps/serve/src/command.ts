import { once } from "node:events";
import {
  BACKEND_FLAGS,
  type Command,
  DECODING_FLAGS,
  defineCommand,
  MODEL_PARALLEL_FLAGS,
  MODEL_SOURCE_FLAGS,
  watchStopSignals,
} from "@offramp/terminal";
import { logTo } from "./log.js";
import { serveSettingsSchema } from "./settings.js";

export const serveCommand: Command = defineCommand({
  name: "serve",
  summary: "Serve models to OpenAI clients, with a playground in the browser",
  examples: [
    "offramp serve runs/gpt2-exits",
    "offramp serve HuggingFaceTB/SmolLM2-360M-Instruct sentence-transformers/all-MiniLM-L6-v2",
    "OFFRAMP_API_KEY=secret offramp serve HuggingFaceTB/SmolLM2-135M-Instruct --host 0.0.0.0 --model-name smol",
  ],
  schema: serveSettingsSchema,
  argument: { name: "MODEL", key: "model", several: "models" },
  alternatives: [["model", "models"]],
  flags: {
    Model: {
      "--model-name NAME": "modelName",
      "--kind KIND": "kind",
      "--pooling MODE": "pooling",
      ...MODEL_SOURCE_FLAGS,
    },
    Access: {
      "--host ADDRESS": "host",
      "--port N": "port",
      "--api-key KEY": "apiKey",
      "--allow-unauthenticated": "allowUnauthenticated",
      "--allowed-hosts NAME...": "allowedHosts",
    },
    Load: {
      "--max-sequences N": "maxSequences",
      "--max-queue N": "maxQueue",
      "--memory SIZE": "memory",
      "--kv-memory SIZE": "kvMemory",
      "--no-share-base": "shareBase",
    },
    Decoding: { ...DECODING_FLAGS, "--share-drafts": "shareDrafts" },
    Parallel: MODEL_PARALLEL_FLAGS,
    General: { ...BACKEND_FLAGS, "--cache-dir DIR": "cacheDir", "--json": "json" },
  },
  takesMegatronFlags: true,
  async run(given, { stderr, hooks, spell, print }) {
    const settings = { ...given, apiKey: given.apiKey ?? process.env.OFFRAMP_API_KEY };
    const isForPeople = Boolean(stderr.isTTY) && !settings.json;
    const log = logTo(stderr, !isForPeople, spell);
    // Here, so that the help does not wait for Fastify to load.
    const { startServer } = await import("./server.js");
    const { url, site, ready, close } = await startServer(settings, log, isForPeople ? hooks.onDownload : undefined);
    const stop = watchStopSignals((signal) => log("info", "Finishing open requests, and then stopping", { signal }));
    const stopped = once(stop.signal, "abort");
    try {
      await Promise.race([ready, stopped]);
      if (stop.signal.aborted) return;
      const models = site.models.all.map(({ modelName, supervisor: { latest }, log: logOfModel }) => {
        const { device, weightType } = latest.engine;
        logOfModel("info", "Ready", { url, kind: latest.kind, device, weightType });
        return { name: modelName, kind: latest.kind };
      });
      print({ url, model: models[0]?.name, models }, `Playground: ${url}/\nAPI:        ${url}/v1`);
      await Promise.race([stopped, site.models.allLost().then((error) => Promise.reject(error))]);
    } finally {
      await close();
      stop.suspend();
    }
  },
});
