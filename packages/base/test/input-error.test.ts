import { expect, test } from "vitest";
import { InputError, isInputError, packError, spellKeys, unpackError } from "../src/index.js";

test("an error's key is the one given, or the first that its problem names", () => {
  expect(new InputError("must be at most 1", { key: "topP" })).toMatchObject({
    key: "topP",
    problem: "must be at most 1",
    message: "`topP`: must be at most 1",
  });
  const problem = "Run `offramp doctor`, or make `model.hidden` a multiple of `model.heads`.";
  expect(new InputError(problem)).toMatchObject({ key: "model.hidden", problem, message: problem });
  expect(new InputError(problem, { key: "model.heads" })).toMatchObject({ key: "model.heads", message: problem });
  expect([new InputError("bad"), new Error("ours"), "text"].map(isInputError)).toEqual([true, false, false]);
});

test("a front end spells the keys that it knows, and the rest of the text stays", () => {
  const nameOf = (key) => (key === "model.hidden" ? "--hidden $&" : undefined);
  expect(spellKeys("`model.hidden`, `other` and model.hidden", nameOf)).toBe("--hidden $&, `other` and model.hidden");
});

test("an error keeps its class and fields on the way to another thread or process", () => {
  const sent = (error) => unpackError(JSON.parse(JSON.stringify(packError(error))));
  const error = new InputError("must be at most 1", { key: "topP", fault: "range" });
  expect(sent(error)).toBeInstanceOf(InputError);
  expect(sent(error)).toMatchObject({ ...error, message: error.message, stack: error.stack });
  expect(sent(new RangeError("ours"))).toMatchObject({ name: "RangeError", message: "ours" });
  expect(isInputError(sent("text"))).toBe(false);
});
