import { randomKey, randomNormal } from "../src/random.js";

export const normal = (name, length, deviation = 1) => randomNormal(randomKey(5, name), 1, length, deviation);

export const GREEDY = { temperature: 0, topK: 0, topP: 1, minP: 0, key: [0, 0], position: 0 };
