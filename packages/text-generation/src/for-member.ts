/** Which of an engine's models a request is for. */
export interface ForMember {
  /** Default: 0. */
  readonly member?: number;
}
