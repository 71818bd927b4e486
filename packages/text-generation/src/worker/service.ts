import type { Port } from "@offramp/core-parallel";
import type { Engine } from "../engine.js";
import type { Call, EngineFacts, FromWorker, Loading, SentError, ToWorker } from "./messages.js";

/**
 * Each message wakes the caller's thread, which then takes a core from the kernels, so quick tokens go in groups. It
 * takes longer for each request that it has to pass tokens on to, as a server does.
 */
const SEND_INTERVAL_MS = { least: 15, forEachRequest: 6, most: 100 } as const;

/** A server submits a prompt once it has been encoded. A slow pass waits for that, or the prompt would miss it. */
const WAIT_AFTER_ENCODING = { ms: 10, ifPassExceedsMs: 100 } as const;

export type Runner = Pick<Engine, "facts" | "busy" | "check" | "encode" | "submit" | "step">;

/** The engine's side of a `Link`. */
export function serveEngine(
  port: Port,
  open: (loading: Loading, onNotice: (notice: string) => void) => Promise<Runner>,
): void {
  let engine: Runner;
  let stepping = false;
  let lastSentAt = 0;
  let urgent = false;
  let passMs = 0;
  let hasEncoded = false;
  const outbox: FromWorker[] = [];
  const cancellers: Map<number, () => void> = new Map();

  function send(): void {
    if (outbox.length > 0) port.post(outbox.splice(0));
    lastSentAt = performance.now();
    urgent = false;
  }

  function end(message: FromWorker): void {
    cancellers.delete(message.id);
    outbox.push(message);
    urgent = true;
  }

  function fail(id: number, { name, message, stack, fault }: SentError): void {
    end({ id, error: { name, message, stack, fault } });
  }

  /** A turn of the event loop between passes lets new requests join and cancelled ones leave. */
  function step(): void {
    const waits = hasEncoded && passMs > WAIT_AFTER_ENCODING.ifPassExceedsMs;
    hasEncoded = false;
    if (waits) {
      passMs = 0;
      setTimeout(() => setImmediate(step), WAIT_AFTER_ENCODING.ms);
      return;
    }
    const start = performance.now();
    engine.step();
    const now = performance.now();
    passMs = now - start;
    stepping = engine.busy;
    const { least, forEachRequest, most } = SEND_INTERVAL_MS;
    const interval = Math.min(most, Math.max(least, forEachRequest * cancellers.size));
    if (urgent || !stepping || now + passMs - lastSentAt > interval) send();
    if (stepping) setImmediate(step);
  }

  async function load(id: number, loading: Loading): Promise<EngineFacts> {
    const onNotice = (notice: string): void => {
      outbox.push({ id, update: { notice } });
      send();
    };
    engine = await open(loading, onNotice);
    const { tensor, pipeline } = loading.settings.parallel;
    const { facts } = engine;
    if (facts.unapplied.length > 0)
      onNotice(`Offramp does not apply ${facts.unapplied.join(", ")} of the model's generation_config.json.`);
    return tensor * pipeline > 1
      ? { ...facts, device: `${facts.device}, on each of ${tensor * pipeline} ranks` }
      : facts;
  }

  function generate(id: number, { prompt, settings }: Extract<Call, { prompt: unknown }>): void {
    let [started, ended] = [false, false];
    const cancel = engine.submit(prompt, settings, {
      tokens: (tokens) => {
        for (const update of tokens) outbox.push({ id, update });
        urgent ||= !started;
        started = true;
      },
      finish: (result) => {
        ended = true;
        end({ id, result });
      },
      fail: (error) => fail(id, error),
    });
    if (ended) return;
    cancellers.set(id, cancel);
    if (!stepping) setImmediate(step);
    stepping = true;
  }

  async function receive(message: ToWorker): Promise<void> {
    const { id } = message;
    hasEncoded ||= stepping && message.kind === "encode";
    try {
      if (message.kind === "load") end({ id, result: await load(id, message) });
      else if (message.kind === "check") end({ id, result: engine.check(message.settings) });
      else if (message.kind === "encode") end({ id, result: engine.encode(message.prompt, message.settings) });
      else if (message.kind === "generate") generate(id, message);
      else {
        cancellers.get(id)?.();
        cancellers.delete(id);
      }
    } catch (error) {
      fail(id, error as Error);
    }
    if (urgent) send();
  }

  port.listen((message) => receive(message as ToWorker));
}
