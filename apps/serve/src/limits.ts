/** Of a request: its prompts times the choices for each. */
export const MOST_CHOICES: number = 128;
export const MOST_MESSAGES: number = 1024;
export const MOST_STOPS: number = 64;
export const LONGEST_STOP: number = 256;
export const MOST_LAYERS: number = 256;
export const MOST_VARIABLES: number = 32;
/** In characters: of a template's variable, and of a name in a message. */
export const LONGEST_VARIABLE: number = 4096;
export const LONGEST_NAME: number = 256;
export const MOST_BIASES: number = 1024;
export const MOST_TOP_LOGPROBS: number = 20;
/** A token counts once more for each so many alternatives that are listed beside it. */
export const ALTERNATIVES_IN_A_TOKEN: number = 5;
/** For `/tokenize`, which runs on the server's own thread. */
export const MOST_TOKENIZED_CHARACTERS: number = 100_000;
/** Of a request for embeddings, as at OpenAI, and the documents of one to rerank. */
export const MOST_INPUTS: number = 2048;
