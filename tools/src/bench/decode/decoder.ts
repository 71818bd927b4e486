import { Contender } from "../contender.js";
import type { Entrant, Launch, Measure } from "./entrants.js";
import type { Ready, Replies, Request, Settings } from "./protocol.js";

/** An entrant's running process. */
export class Decoder extends Contender {
  /** The fastest found so far, for each measure. */
  readonly settings: Record<Measure, Settings>;

  private constructor(
    readonly entrant: Entrant,
    command: readonly string[],
    env: Readonly<Record<string, string>>,
  ) {
    super(entrant.name, command, env);
    const initial: Settings = Object.assign({}, ...entrant.choices.map((among) => among[0]));
    this.settings = { decode: initial, prefill: initial };
  }

  static async start(entrant: Entrant, launch: Launch, moreEnv: Record<string, string> = {}): Promise<Decoder> {
    const { command, env } = await entrant.prepare(launch);
    const decoder = new Decoder(entrant, command, { ...env, ...moreEnv });
    await decoder.read<Ready>();
    return decoder;
  }

  send<Sent extends Request>(request: Sent, settings: Settings = {}): Promise<Replies[Sent["kind"]]> {
    return this.ask(Object.keys(settings).length > 0 ? { ...request, settings } : request);
  }
}
