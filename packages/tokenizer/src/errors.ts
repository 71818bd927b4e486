/** Something that the user can put right. The message names the cause and the remedy. */
export class InputError extends Error {
  override readonly name: string = "InputError";
  /** The same in every Offramp package, so that one check recognises them all. */
  readonly code: string = "ERR_OFFRAMP_INPUT";
}
