// Compiles chat templates, with limits on their time and memory. @huggingface/jinja interprets a template over maps and
// lists of its own, so a template reaches no JavaScript object.

import { getHeapStatistics } from "node:v8";
import { Environment, Template } from "@huggingface/jinja";
import strftime from "strftime";
import { JinjaInterpreter, type Scope, type SyntaxNode } from "./jinja-interpreter.js";
import type { Value } from "./jinja-values.js";
import type { JsonRecord } from "./messages.js";
import { TIME_LIMIT_SECONDS, withinTimeLimit } from "./time-limit.js";

/** As in Jinja's own sandbox. */
const LONGEST_RANGE = 100_000;
/** These three grow with the input. A unit of work is one expression, one item of a list or 64 characters. */
const WORK = { base: 2_000_000, perInputCharacter: 10 } as const;
const TEXT_LENGTH = { base: 1_000_000, perInputCharacter: 16 } as const;
/** How far the heap may grow, for the many small values that no one length shows. */
const BYTES = { base: 128e6, perInputCharacter: 64 } as const;
const WORK_BETWEEN_WEIGHINGS = 20_000;
/** Any other directive stays as it is written, because stored runs' tokens were made that way. */
const DATE_DIRECTIVE = /%-?[YymdHIMSaAbBp%]/g;

class BoundedInterpreter extends JinjaInterpreter {
  private workLeft: number;
  private nextWeighing: number;
  private readonly mostBytes: number;

  constructor(scope: Scope, inputLength: number, asFirstReleased: boolean) {
    const check = (length: number): void => {
      if (length > TEXT_LENGTH.base + TEXT_LENGTH.perInputCharacter * inputLength)
        throw new Error("it writes too much text");
    };
    super(scope, check, asFirstReleased);
    this.workLeft = WORK.base + WORK.perInputCharacter * inputLength;
    this.nextWeighing = this.workLeft - WORK_BETWEEN_WEIGHINGS;
    this.mostBytes = getHeapStatistics().used_heap_size + BYTES.base + BYTES.perInputCharacter * inputLength;
  }

  override evaluate(node: SyntaxNode | undefined, scope: Scope): Value {
    const result = super.evaluate(node, scope);
    // A variable's value was paid for when it was made. The library gives no result at all for `[] | first`.
    const made = node?.type === "Identifier" || node?.type === "Known" ? undefined : result?.value;
    if (typeof made === "string") this.check(made.length);
    this.workLeft -= 1 + (typeof made === "string" ? made.length / 64 : Array.isArray(made) ? made.length : 0);
    if (this.workLeft < 0) throw new Error("it takes too many steps");
    if (this.workLeft < this.nextWeighing) {
      this.nextWeighing = this.workLeft - WORK_BETWEEN_WEIGHINGS;
      if (getHeapStatistics().used_heap_size > this.mostBytes) throw new Error("it takes too much memory");
    }
    return result;
  }
}

/** A list's own `toString` would write out all that it holds, with no limit. */
const scalarText = (value: unknown): string => (typeof value === "object" ? "(not a text)" : String(value));

function range(...bounds: number[]): number[] {
  if (!bounds.every(Number.isInteger)) throw new Error("it asks for a range of other than whole numbers");
  const [start = 0, stop = 0, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= LONGEST_RANGE)) throw new Error(`it asks for a range of more than ${LONGEST_RANGE} numbers`);
  return Array.from({ length }, (_, at) => start + at * step);
}

/** What a template throws on purpose, to turn down a conversation. */
export class TemplateRefusal extends Error {}

const GLOBALS: JsonRecord = {
  ...{ true: true, false: false, none: null, True: true, False: false, None: null, range },
  raise_exception: (message: unknown) => {
    throw new TemplateRefusal(scalarText(message));
  },
};

/** The variables must be JSON data. `asFirstReleased` renders as the first release did, for the runs that it stored. */
export type Render = (variables: JsonRecord, now?: Date, asFirstReleased?: boolean) => string;

export function compileTemplate(source: string, seconds: number = TIME_LIMIT_SECONDS): Render {
  // Jinja reads every kind of line ending as a line feed.
  const program: SyntaxNode = withinTimeLimit(seconds, () => new Template(source.replace(/\r\n?/g, "\n")).parsed);
  return (variables, now = new Date(), asFirstReleased = false) => {
    const globals: Scope = new Environment();
    for (const [name, value] of Object.entries(GLOBALS)) globals.set(name, value);
    globals.set("strftime_now", (format: unknown) =>
      scalarText(format).replace(DATE_DIRECTIVE, (directive) => strftime(directive, now)),
    );
    const scope: Scope = new Environment(globals);
    for (const [name, value] of Object.entries(variables)) scope.set(name, value);
    const interpreter = new BoundedInterpreter(scope, JSON.stringify(variables).length, asFirstReleased);
    return withinTimeLimit(seconds, () => String(interpreter.run(program).value));
  };
}
