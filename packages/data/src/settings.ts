// What a config's schema needs. It is an entry of its own, so that `--help` loads no more than this.

export { encodingNamed } from "./common/options.js";
export { DATA_RULES } from "./common/rules.js";
