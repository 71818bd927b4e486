import { isRecord } from "@offramp/base";

/** What the libraries' loaders give. */
export interface Loaded {
  readonly stopped: Promise<unknown>;
  dispose(): Promise<void>;
}

/** On the global object, because a dev server runs a module again after each edit, and may give each route its own copy. */
const MODELS: unique symbol = Symbol.for("@offramp/ai-sdk/models");

function models(): Map<string, Promise<Loaded>> {
  const holder = globalThis as { [MODELS]?: Map<string, Promise<Loaded>> };
  holder[MODELS] ??= new Map();
  return holder[MODELS];
}

/** The same for equal options in any order. Hooks are left out, as JSON has no functions. */
const keyOf = (identity: readonly unknown[]): string =>
  JSON.stringify(identity, (_, value: unknown) =>
    isRecord(value)
      ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
      : value,
  );

function unlessAborted<Result>(promise: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

/**
 * Loads a model once for all who ask for the same `identity`. One that failed to load, or has stopped, is loaded anew.
 * `signal` ends only this caller's wait, since others may need the model.
 */
export async function sharedModel<Model extends Loaded>(
  identity: readonly unknown[],
  load: () => Promise<Model>,
  signal?: AbortSignal,
): Promise<Model> {
  signal?.throwIfAborted();
  const key = keyOf(identity);
  if (!models().has(key)) {
    const loading = load();
    const forget = (): void => void (models().get(key) === loading && models().delete(key));
    models().set(key, loading);
    loading.then(({ stopped }) => stopped.then(forget), forget);
  }
  return unlessAborted(models().get(key) as Promise<Model>, signal);
}

export async function disposeModels(): Promise<void> {
  const all = [...models().values()];
  models().clear();
  // One that failed to load holds nothing, and its callers have had the error.
  await Promise.all(all.map(async (loading) => (await loading.catch(() => undefined))?.dispose()));
}
