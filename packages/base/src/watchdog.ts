/** How often to give a sign of life to a watchdog that allows so many seconds, and how often it looks. */
export const beatMilliseconds = (seconds: number): number => Math.min(1000, 100 * seconds);

/**
 * Notices a silence. A timeout would go off after this process had itself been suspended or busy, and could not have
 * heard anything. So this counts its own ticks and reads no clock, and any such time counts as one tick.
 */
export class Watchdog {
  readonly #timer: NodeJS.Timeout;
  #silentMilliseconds: number = 0;
  #isFed: boolean = false;

  /** `firstSeconds` is allowed until it is first fed. */
  constructor(seconds: number, onSilence: () => void, firstSeconds: number = seconds) {
    const tick = (): void => {
      this.#silentMilliseconds += beatMilliseconds(seconds);
      if (this.silentSeconds < (this.#isFed ? seconds : firstSeconds)) return;
      this.stop();
      onSilence();
    };
    this.#timer = setInterval(tick, beatMilliseconds(seconds)).unref();
  }

  get silentSeconds(): number {
    return this.#silentMilliseconds / 1000;
  }

  feed(): void {
    this.#silentMilliseconds = 0;
    this.#isFed = true;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
