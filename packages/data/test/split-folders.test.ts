import { mkdirSync, symlinkSync } from "node:fs";
import { relative } from "node:path";
import { expect, test } from "vitest";
import { listParts } from "../src/files/split-listing.js";
import { listHeldOut, openCorpus } from "../src/index.js";
import { expectRefusal, filesOf, readAll, tokenizer } from "./helpers.js";

const CARD = "---\nlicense: mit\n---\n# Colours\n";
const cardWith = (configs) => `---\nconfigs: ${JSON.stringify(configs)}\n---\n`;
const folderOf = (names, more = {}) => filesOf({ ...Object.fromEntries(names.map((name) => [name, name])), ...more });

/** The three splits as names inside the folder. */
async function resolve(at, { paths = [""], validationPaths = [], testPaths = [], ...options } = {}) {
  const notices = [];
  const parts = await listParts({
    ...{ paths: paths.map(at), validationPaths: validationPaths.map(at), testPaths: testPaths.map(at) },
    ...{ ...options, onNotice: (message) => notices.push(message) },
  });
  const splits = ["train", "validation", "test"].map((role) =>
    (parts.find((part) => part.role === role)?.files ?? []).map(({ path }) =>
      relative(at(), path).replaceAll("\\", "/"),
    ),
  );
  return { splits, said: notices.join("\n") };
}

test.each([
  [["train.jsonl"], ["valid.jsonl"], ["test.jsonl"], ["LICENSE", "README.md", "dataset_infos.json", "all.jsonl"]],
  [["Train.csv"], ["Dev.csv"], ["Eval.csv"], []],
  [
    ["data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"],
    [],
    ["data/test-00000-of-00001.parquet"],
    ["load.py"],
  ],
  [
    ["data/train_sft-00000-of-00001.parquet"],
    [],
    ["data/test_sft-00000-of-00001.parquet"],
    ["data/raw-00000-of-00001.parquet"],
  ],
  [["train/a.txt", "train/test results.txt"], ["val/a.txt"], ["test/pos/1.txt"], []],
  [["train/a.md"], [], ["test/a.md"], []],
  [["wiki.train.tokens"], ["wiki.valid.tokens"], ["wiki.test.tokens"], ["README.txt"]],
  [["eval_train.jsonl.gz"], [], ["eval_test.jsonl.gz"], []],
  [["training-data/x_train.csv"], [], ["training-data/x_test.csv"], []],
  [["corpus.txt", "latest.txt"], ["val.txt"], [], []],
  [["books/a.txt", "web/train.jsonl"], [], ["web/test.jsonl"], ["web/all.jsonl"]],
])("a folder with %j, %j and %j", async (train, validation, test, others) => {
  const { splits, said } = await resolve(folderOf([...train, ...validation, ...test, ...others]));
  expect(splits).toEqual([train, validation, test]);
  for (const name of [...validation, ...test, ...others.slice(0, 1)]) expect(said).toContain(name.split("/").at(-1));
});

test("a folder of notes is read whole, and a name that might be a split is pointed out", async () => {
  const names = ["README.md", "a.txt", "b.txt", "dev/setup.md", "ideas.md", "test results.md", "training plan.md"];
  const { splits, said } = await resolve(folderOf(names));
  expect(splits).toEqual([names, [], []]);
  expect(said).toMatch(/Trained on, despite the name: .*setup\.md.*test results\.md/);
});

test("a card is left out of a data set with no splits", async () => {
  expect((await resolve(folderOf(["a.txt"], { "README.md": CARD }))).splits).toEqual([["a.txt"], [], []]);
  expect((await resolve(folderOf(["a.csv", "README.md"]))).splits).toEqual([["a.csv"], [], []]);
});

test("a card's default configuration names the splits", async () => {
  const files = ["en/a1.csv", "en/a2.csv", "en/holdout.csv", "fr/train.csv"];
  const english = {
    config_name: "en",
    data_files: [
      { split: "train", path: ["en/*"] },
      { split: "test", path: "en/holdout.csv" },
    ],
  };
  const french = { config_name: "fr", data_dir: "fr" };
  const at = folderOf(files, { "README.md": cardWith([french, { ...english, default: true }]) });
  expect((await resolve(at)).splits).toEqual([["en/a1.csv", "en/a2.csv"], [], ["en/holdout.csv"]]);
  await expectRefusal(
    resolve(folderOf(files, { "README.md": cardWith([english, french]) })),
    /"en", "fr".*Name the folder/,
  );
});

test("the Hub's cache is read through its snapshot", async () => {
  const at = filesOf({ "blobs/1": "a", "blobs/2": "b", "refs/main": "abc" });
  mkdirSync(at("snapshots/abc"), { recursive: true });
  symlinkSync(at("blobs/1"), at("snapshots/abc/train.jsonl"));
  symlinkSync(at("blobs/2"), at("snapshots/abc/test.jsonl"));
  for (const path of ["", "snapshots/abc"]) {
    const { splits } = await resolve(at, { paths: [path] });
    expect(splits).toEqual([["snapshots/abc/train.jsonl"], [], ["snapshots/abc/test.jsonl"]]);
  }
});

test.each([
  [{ paths: ["d/*.csv"] }, [["d/train.csv"], ["d/val.csv"], ["d/test.csv"]]],
  [{ validationPaths: ["other.csv"] }, [["d/train.csv"], ["other.csv"], ["d/test.csv"]]],
  [{ testPaths: ["other.csv"] }, [["d/train.csv"], ["d/val.csv"], ["other.csv"]]],
  [{ validationPaths: ["d/test.csv"] }, [["d/train.csv"], ["d/test.csv"], []]],
  [{ validationPaths: ["d"], testPaths: ["d"] }, [["d/train.csv"], ["d/val.csv"], ["d/test.csv"]]],
  [{ split: [8, 1, 1] }, [["d/train.csv"], [], []]],
  [{ split: [9, 1] }, [["d/train.csv"], [], ["d/test.csv"]]],
  [{ paths: ["d", "d/test.csv"] }, [["d/train.csv"], ["d/val.csv"], ["d/test.csv"]]],
  [{ paths: ["d/test*"] }, [["d/test.csv"], [], []]],
  [{ rules: 1 }, [["d/test.csv", "d/train.csv", "d/val.csv"], [], []]],
])("with %j", async (options, expected) => {
  const at = folderOf(["d/train.csv", "d/val.csv", "d/test.csv", "other.csv"]);
  expect((await resolve(at, { paths: ["d"], ...options })).splits).toEqual(expected);
});

test("files that a shell lists are split as their folder is, unless held-out data is given", async () => {
  const [at, paths] = [folderOf(["train.csv", "test.csv", "other.csv"]), ["train.csv", "test.csv"]];
  expect((await resolve(at, { paths })).splits).toEqual([["train.csv"], [], ["test.csv"]]);
  const { splits, said } = await resolve(at, { paths, validationPaths: ["other.csv"] });
  expect(splits).toEqual([paths, ["other.csv"], []]);
  expect(said).toMatch(/despite the name: .*test\.csv/);
});

test("a corpus from files that a shell lists holds out its test split", async () => {
  const at = filesOf({ "train.txt": "the cat ".repeat(99), "test.txt": "a dog ".repeat(9) });
  const options = { tokenizer, cacheDir: filesOf()(), sequenceLength: 4, seed: 0, validationFraction: 0.1 };
  const corpus = await openCorpus({ ...options, paths: [at("test.txt"), at("train.txt")] });
  const [train, held] = [corpus.train, corpus.test].map((stream) => tokenizer.decode(readAll(stream)));
  corpus.close();
  expect([train.includes("dog"), held.includes("dog")]).toEqual([false, true]);
});

test("a folder is scored on its test split, or else on its validation split", async () => {
  const at = folderOf(["a/train.csv", "a/val.csv", "a/test.csv", "b/train.csv", "b/val.csv"]);
  const notices = [];
  const scored = await listHeldOut({ paths: [at("a"), at("b")], onNotice: (message) => notices.push(message) });
  expect(scored.files.map(({ path }) => path)).toEqual([at("a/test.csv"), at("b/val.csv")]);
  expect(notices).toEqual([
    expect.stringMatching(/its test split is scored/),
    expect.stringMatching(/its validation split/),
  ]);
});
