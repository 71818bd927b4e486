import { expect, test } from "vitest";
import { randomKey, randomNormal } from "../src/random.js";

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

test("normal numbers have the right moments, and no correlation between neighbours or streams", () => {
  const [rows, columns] = [400, 501];
  const values = randomNormal(randomKey(1, "a"), rows, columns, 1);
  const others = [randomKey(2, "a"), randomKey(1, "b")].map((key) => randomNormal(key, rows, columns, 1));
  const shifted = [1, columns].map((shift) => values.map((_, index) => values[(index + shift) % values.length]));
  const fourErrors = 4 / Math.sqrt(values.length);
  expect(Math.abs(mean(values))).toBeLessThan(fourErrors);
  expect(Math.abs(mean(values.map((value) => value ** 2)) - 1)).toBeLessThan(Math.sqrt(2) * fourErrors);
  expect(Math.abs(mean(values.map((value) => value ** 4)) - 3)).toBeLessThan(Math.sqrt(96) * fourErrors);
  for (const other of [...others, ...shifted]) {
    expect(Math.abs(mean(values.map((value, index) => value * other[index])))).toBeLessThan(fourErrors);
  }
});

test("an element depends on its coordinates, not on the matrix's size", () => {
  const key = randomKey(1, "a");
  expect(randomNormal(key, 2, 3, 1).subarray(3)).toEqual(randomNormal(key, 5, 8, 1).subarray(8, 11));
});
