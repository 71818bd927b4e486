const EXIT_STATUS = { SIGINT: 130, SIGTERM: 143 } as const;
type StopSignal = keyof typeof EXIT_STATUS;

/** pnpm and npx forward a Ctrl-C that the terminal has already sent to this process, so one press arrives twice. */
const ECHO_MILLISECONDS = 1500;

export interface StopWatcher {
  readonly signal: AbortSignal;
  /** 130 after SIGINT and 143 after SIGTERM. */
  exitStatus(): number | undefined;
  /** Gives the signals their usual effect again, which ends even a busy process. */
  suspend(): void;
  resume(): void;
}

/** The first SIGINT or SIGTERM aborts `signal`, so that a run can save. A later one exits without waiting for that. */
export function watchStopSignals(onSignal?: (name: StopSignal) => void): StopWatcher {
  const controller = new AbortController();
  let status: number | undefined;
  let echoesAreOver = false;

  function receive(name: StopSignal): void {
    if (echoesAreOver) process.exit(status);
    if (status !== undefined) return;
    status = EXIT_STATUS[name];
    // Blocking work can hold an echo back for any length of time. Node delivers waiting signals between its timers
    // and its immediates, so a held echo still counts as one, and does not cut a save short.
    setTimeout(() => {
      setImmediate(() => {
        echoesAreOver = true;
      });
    }, ECHO_MILLISECONDS).unref();
    controller.abort();
    onSignal?.(name);
  }

  const onInterrupt = (): void => receive("SIGINT");
  const onTerminate = (): void => receive("SIGTERM");
  const resume = (): void => {
    if (!process.listeners("SIGINT").includes(onInterrupt))
      process.on("SIGINT", onInterrupt).on("SIGTERM", onTerminate);
  };
  resume();
  return {
    signal: controller.signal,
    exitStatus: () => status,
    resume,
    suspend: () => void process.off("SIGINT", onInterrupt).off("SIGTERM", onTerminate),
  };
}
