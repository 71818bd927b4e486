/** transformers looks for no such file, and so cannot take rounded weights for plain ones. */
export const QUANTIZED_FILE = "offramp_weights.safetensors";
/** Holds the work on a quantised model, in its folder, until that is whole. */
export const UNFINISHED_FOLDER = "offramp_unfinished";
