import { Contender } from "../contender.js";
import type { Entrant, Measure } from "./entrants.js";
import type { Ready, Replies, Request, Settings } from "./protocol.js";

/** An entrant's running process. */
export class Decoder extends Contender {
  /** The fastest found so far, for each measure. */
  readonly settings: Record<Measure, Settings>;
  readonly ready: Promise<Ready> = this.read();

  constructor(
    readonly entrant: Entrant,
    command: readonly string[],
  ) {
    super(entrant.name, command, entrant.env);
    const initial: Settings = Object.assign({}, ...entrant.choices.map(({ among }) => among[0]));
    this.settings = { decode: initial, prefill: initial };
  }

  send<Sent extends Request>(request: Sent, settings: Settings = {}): Promise<Replies[Sent["kind"]]> {
    return this.ask(Object.keys(settings).length > 0 ? { ...request, settings } : request);
  }
}
