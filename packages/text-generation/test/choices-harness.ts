import { choiceSchema } from "../src/choice-settings.js";
import { run } from "./engine-harness.js";

export function ask(engine, prompt, choices, options = {}) {
  const result = {};
  const finish = ({ seconds: _, ...chosen }) => Object.assign(result, chosen);
  engine.choose(prompt, choiceSchema.parse({ choices, ...options }), { finish, fail: (error) => finish({ error }) });
  return result;
}

export function choose(engine, ...requests) {
  const results = requests.map((request) => ask(engine, ...request));
  run(engine);
  return results;
}
