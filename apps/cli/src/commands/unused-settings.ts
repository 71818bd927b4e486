import { backendSettings } from "@offramp/kernels/settings";

// Every command that works on models or data takes --backend, --threads and --cache-dir, so that a script can pass the same ones to all.

const NO_MODEL = "Accepted as on the other commands; this one runs no model";

export const unusedBackendSettings = {
  backend: backendSettings.backend.describe(NO_MODEL),
  threads: backendSettings.threads.describe(NO_MODEL),
};

export const COMMON_FLAGS: Readonly<Record<string, string>> = {
  "--backend NAME": "backend",
  "--threads N": "threads",
  "--cache-dir DIR": "cacheDir",
  "--json": "json",
};
