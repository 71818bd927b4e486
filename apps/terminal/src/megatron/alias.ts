// What a row of the alias table is, and the readings that many rows share.

/** A command line, as a row of the table sees it. */
export interface Line {
  readonly command: string;
  /** The words after one of their flags, or undefined if it is absent. */
  words(flag: string): readonly string[] | undefined;
  /** What a key has been set to so far: by a file, by one of our flags or by an earlier row. */
  value(key: string): unknown;
  hasKey(key: string): boolean;
}

export interface Reading {
  /** By key. A string is read as the text of our own flag would be. */
  readonly set?: Readonly<Record<string, unknown>>;
  /** Their defaults, for the keys that nothing else sets. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** Why it has no effect, or not all of it. The run goes on. */
  readonly note?: string;
  /** Why it cannot be honoured, and the remedy. */
  readonly refusal?: string;
}

export type Reader = (words: readonly string[], line: Line) => Reading;

export interface Alias {
  /** Such as "--bf16", "--num-layers N" or "--exit-layer-nums N...". */
  readonly usages: readonly string[];
  /** For the reference. */
  readonly meaning: string;
  /** For a command that has no flag of that name. */
  readonly read: Reader;
  /** For one that has: what replaces our own flag's setting, where Megatron would read it differently. */
  readonly reread?: (line: Line) => Reading | undefined;
}

export function alias(usages: string | readonly string[], meaning: string, read: Reader): Alias {
  return { usages: [usages].flat(), meaning, read };
}

/** Another spelling of the key. A switch sets it to `value`. */
export function setting(key: string, value?: unknown): Reader {
  return (words) => ({ set: { [key]: value ?? words.join() } });
}

export function spelling(usages: string | readonly string[], key: string, value?: unknown): Alias {
  return alias(usages, `\`${key}${value === undefined ? "" : `=${value}`}\``, setting(key, value));
}

export function noted(usages: string | readonly string[], note: string): Alias {
  return alias(usages, `A note: ${note}`, () => ({ note }));
}

export function refused(usages: string | readonly string[], refusal: string): Alias {
  return alias(usages, `An error: ${refusal}`, () => ({ refusal }));
}

/** For a setting that has one value here. */
export function onlyAt(value: number, reason: string): Reader {
  return ([word]) =>
    Number(word) === value ? { note: `${value} is the value here too` } : { refusal: `${reason}. Leave it out` };
}

export function forTuning(read: Reader): Reader {
  return (words, line) =>
    line.command === "tune-exits"
      ? read(words, line)
      : { refusal: "that is the job of `offramp tune-exits`. Run that command" };
}

/** Gives the rows a note in place of their reading, on the lines for which `noteFor` has one. */
export function unless(noteFor: (line: Line) => string | false, rows: readonly Alias[]): Alias[] {
  return rows.map((row) => ({
    ...row,
    read: (words, line) => {
      const note = noteFor(line);
      return note ? { note } : row.read(words, line);
    },
  }));
}

export function forTraining(rows: readonly Alias[]): Alias[] {
  return unless(({ command }) => command === "serve" && "it concerns only training", rows);
}

/** Undefined if the key has no number, which the schema then reports if that is a mistake. */
export function numberAt(line: Line, key: string): number | undefined {
  const value = line.value(key);
  return typeof value === "number" ? value : undefined;
}
