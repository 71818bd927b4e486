import { InputError } from "./input-error.js";

/** The options that a function takes. */
export interface KnownOptions<Options> {
  /** Refuses any other, which is most likely misspelt. */
  check(options: Options): void;
  /** Takes them from among others, such as a command's whole config. */
  pick(settings: Options): Options;
}

export function knownOptions<Options extends object>(
  functionName: string,
  known: Readonly<Record<keyof NoInfer<Options>, true>>,
): KnownOptions<Options> {
  return {
    check(options: Options): void {
      const unknown = Object.keys(options).find((key) => !Object.hasOwn(known, key));
      if (unknown)
        throw new InputError(`${functionName} has no option ${unknown}. It takes ${Object.keys(known).join(", ")}.`);
    },
    pick: (settings) =>
      Object.fromEntries(Object.entries(settings).filter(([key]) => Object.hasOwn(known, key))) as Options,
  };
}
