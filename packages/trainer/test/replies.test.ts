import { expect, test } from "vitest";
import { loadFamily } from "../../tokenizer/test/families.js";
import { usualRequests } from "../dist/assessment/requests.js";
import { writeReplies } from "../dist/tuning/replies.js";
import { TimeBudget } from "../dist/tuning/time-budget.js";

const END = 2;

/** Its replies count up from 100, and end after `length` tokens. A state is the id that was read there. */
async function written(index, { length, sequenceLength, prompter = undefined, tokenizer = {} }) {
  const prompts = [];
  const generate = async (prompt, { maxTokens, statesFrom }) => {
    prompts.push(prompt);
    const ids = Array.from({ length: Math.min(length, maxTokens) }, (_, at) => 100 + at);
    const endToken = length < maxTokens ? { id: END } : undefined;
    const read = [...prompt.slice(statesFrom), ...(endToken ? ids : ids.slice(0, -1))];
    return { text: " tea. And", tokens: ids.map((id) => ({ id })), endToken, states: [Float32Array.from(read)] };
  };
  const answering = { sequenceLength, hidden: 1, depths: [2], seed: 0, contextLength: 4096 };
  return { ...(await writeReplies({ generate }, tokenizer, index, answering, prompter)), prompts };
}

test("replies lie end to end, and each token has the state that predicted it", async () => {
  const { tokens, states, exchanges } = await written(0, {
    length: 2,
    sequenceLength: 8,
    prompter: (turn) => [7, 10 + turn],
  });
  expect([...tokens]).toEqual([10, 100, 101, END, 100, 101, END, 100, 101]);
  expect([...states[0]]).toEqual([10, 100, 101, 11, 100, 101, 12, 100]);
  expect(exchanges[1]).toEqual({ tokens: Int32Array.of(7, 11, 100, 101), promptLength: 2 });
});

test("long prompts with short replies fill a sequence after a few requests", async () => {
  const prompter = (turn) => Array(100).fill(10 + turn);
  const { prompts, tokens } = await written(0, { length: 0, sequenceLength: 64, prompter });
  expect([prompts.length, tokens.at(-2), tokens.at(-1)]).toEqual([3, 12, END]);
});

test("a chat model finishes a request, answers it, and is then asked about its answer", async () => {
  const tokenizer = await loadFamily("SmolLM2");
  const { prompts, exchanges } = await written(2, { length: 5, sequenceLength: 18, tokenizer });
  const [opening, request, task] = prompts.map((prompt) => tokenizer.decode(prompt));
  expect(request).toMatch(`${opening} tea.<|im_end|>`);
  expect(task).toMatch(/user\n(.+\n\n tea\. And| tea\. And\n\n.+)<\|im_end\|>/);
  expect(exchanges).toHaveLength(2);
});

test("a chat model is timed on requests that it did not make up, if its context holds them", async () => {
  const tokenizer = await loadFamily("SmolLM2");
  const own = [{ prompt: [5], room: 3 }];
  const requests = usualRequests(tokenizer, 8192, own);
  expect(requests).toHaveLength(16);
  expect(tokenizer.decode(requests[0].prompt)).toMatch(/<\|im_start\|>assistant\n$/);
  expect(usualRequests(tokenizer, 16, own)).toEqual(own);
});

/** A large model on a slow CPU. */
function budgetOf(minutes, spent = () => 1) {
  const config = {
    ...{ valTokens: 1280, states: { timeShare: 0.65 }, training: { seqLength: 256 }, logging: {} },
    calibration: { tokens: 8192, measureSeconds: 30 },
  };
  const costs = { reading: 4, rounding: { narrow: 40 }, token: { rounded: 0.04 } };
  return new TimeBudget({ config, model: { exitParameters: [{ size: 15e6 }] } }, minutes, costs, spent);
}

test("a time that is too short is refused with one that would do", () => {
  expect(() => budgetOf(2).checkIsEnough()).toThrow(/`minutes` 2 is too short .* Give at least 6\./);
  expect(() => budgetOf(6).checkIsEnough()).not.toThrow();
});

test("steps and validations leave time for the report, and little more", () => {
  const trial = { starting: 8, step: 1.2, scoring: 3 };
  const { steps, valEvery } = budgetOf(10, () => 360).forTraining(trial, 5, 1e6);
  const end = 360 + trial.starting + steps * trial.step + Math.ceil(steps / valEvery) * 6 * trial.scoring;
  expect(600 - end).toSatisfy((left) => left > 30 + 18 && left < 90);
  expect(budgetOf(10, () => 360).forTraining(trial, 5, 7).steps).toBe(7);
});
