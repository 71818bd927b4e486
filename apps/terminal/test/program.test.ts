import { Writable } from "node:stream";
import { InputError } from "@offramp/base";
import { expect, test } from "vitest";
import { runProgram } from "../src/index.js";
import { invoke, recorder, trainCommand } from "./harness.js";
import { referencePage } from "./reference-page.js";

const coded = (code) => Object.assign(new Error("it broke"), { code });

async function offramp(argv, run, stdout = recorder()) {
  const stderr = recorder();
  const commands = [
    { usage: "train MODEL", summary: "Trains a model", load: async () => trainCommand(run) },
    { usage: "other", summary: "Is never loaded", load: () => Promise.reject(new Error("Loaded.")) },
  ];
  const program = { name: "offramp", description: "Early exits", version: "1.2.3", commands };
  const status = await runProgram(program, argv, { stdout, stderr });
  return { status, stdout: stdout.text, stderr: stderr.text };
}

test("runs a subcommand and gives its status", async () => {
  expect((await offramp(["train"], async () => 130)).status).toBe(130);
  expect((await offramp(["train", "--prompt", "--version"])).stdout).toContain('"prompt":"--version"');
});

test("prints the version, lists the commands and suggests one", async () => {
  expect(await offramp(["--version"])).toEqual({ status: 0, stdout: "1.2.3\n", stderr: "" });
  expect(await offramp([])).toMatchObject({ status: 2, stderr: expect.stringMatching(/train MODEL +Trains a model/) });
  expect(await offramp(["trian"])).toMatchObject({ status: 2, stderr: expect.stringContaining("Did you mean train?") });
  expect((await offramp(["help", "train"])).stdout).toContain("Usage: offramp train [MODEL] [options]");
});

test.each([
  [new InputError("it broke"), 2],
  [coded("ERR_OFFRAMP_INPUT"), 2],
  [coded("ERR_OFFRAMP_RUN"), 1],
  [coded("ENOSPC"), 1],
  [coded("EPIPE"), 1],
])("an expected error has no stack: %j", async (error, status) => {
  expect(await offramp(["train"], () => Promise.reject(error))).toEqual({
    status,
    stdout: "",
    stderr: "error: it broke\n",
  });
});

test.each([
  ["`training.steps` or `steps`", "--steps or --steps"],
  ["`base`, `kvHeads` and `model.kvHeads`", "MODEL, model.kvHeads and model.kvHeads"],
  ["`exits.layers` and `training.seqLength`", "--exits and --seq-length"],
  ["`training` and `valData`", "training and --val-data"],
  ["`gelu` and `model.data`", "`gelu` and `model.data`"],
])("the keys in %s are spelt in errors and notices, but not in a user's text", async (message, spelt) => {
  const { stderr } = await offramp(["train"], async (_, { hooks, progress }) => {
    hooks.onNotice(message);
    progress.log(message);
    throw new InputError(message);
  });
  expect(stderr).toBe(`${spelt}\n${message}\nerror: ${spelt}\n`);
});

test("a bug has its stack", async () => {
  const result = await offramp(["train"], () => Promise.reject(coded("ERR_INVALID_ARG_TYPE")));
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining("program.test.ts") });
});

const failingWith = (code) => new Writable({ write: (_chunk, _encoding, done) => done(coded(code)) });

test("a closed pipe stops the command quietly", async () => {
  let lines = 0;
  const run = async (_, { stdout }) => {
    for (; lines < 100; lines++) stdout.write("line\n");
  };
  expect(await offramp(["train"], run, failingWith("EPIPE"))).toMatchObject({ status: 0, stderr: "" });
  expect(lines).toBe(1);
});

test("a result that could not be written is a failure", async () => {
  const result = await offramp(["train"], undefined, failingWith("ENOSPC"));
  expect(result).toMatchObject({ status: 1, stderr: "error: it broke\n" });
});

test("the help is grouped", async () => {
  expect((await invoke(["--help"])).stdout).toMatchInlineSnapshot(`
    "Usage: train [MODEL] [options]

    Trains a model

    Arguments:
      MODEL            Where to start

    Data:
      --data PATH...   Text files
      --prompt TEXT
      --json
      --no-lookup      Turns off: Draft from the prompt

    Model:
      --arch NAME      The family ["llama" or "gpt2"]
      --exits LIST

    Training:
      --steps N        How long [default: 600]
      --lr RATE        [a number (above 0) or "auto"]

    General:
      --config FILE    Read config keys from a YAML or JSON file; flags win
      --set KEY=VALUE  Set any config key by its dotted name; repeatable
      --version        Show the version
      -h, --help       Show this help

    Examples:
      offramp train --data notes.txt
    "
  `);
});

test("the reference page has every flag and key", () => {
  expect(referencePage("offramp", [trainCommand()])).toMatchInlineSnapshot(`
    "# offramp reference

    This page is generated from the commands' schemas. Every command takes these flags:

    | Flag | Description |
    | --- | --- |
    | \`--config FILE\` | Read config keys from a YAML or JSON file; flags win |
    | \`--set KEY=VALUE\` | Set any config key by its dotted name; repeatable |

    A dot in a key is a level of nesting in a config file. \`--set\` takes keys with values, and lists of text, as JSON too. On the command line, a list is comma-separated and \`none\` is the empty list, except that a flag shown with \`...\` takes its values as separate words.

    A flag or \`--set\` that the other settings leave with nothing to do is taken, with a note.

    ## offramp train

    Trains a model

    \`\`\`sh
    offramp train [MODEL] [options]
    \`\`\`

    Examples:

    \`\`\`sh
    offramp train --data notes.txt
    \`\`\`

    | Flag | Key | Type | Default | Description |
    | --- | --- | --- | --- | --- |
    | \`MODEL\` | \`base\` | text |  | Where to start |
    | \`--data PATH...\` | \`data\` | a non-empty list, each item text |  | Text files |
    | \`--prompt TEXT\` | \`prompt\` | text |  |  |
    | \`--json\` | \`json\` | true or false |  |  |
    | \`--no-lookup\` | \`lookup\` | true or false |  | Turns off: Draft from the prompt |
    | \`--arch NAME\` | \`model.arch\` | "llama" or "gpt2" |  | The family |
    | \`--exits LIST\` | \`model.exits\` | a list, each item a whole number (at least 1) |  |  |
    | \`--steps N\` | \`training.steps\` | a whole number (at least 1) | \`600\` | How long |
    | \`--lr RATE\` | \`training.learningRate\` | a number (above 0) or "auto" |  |  |

    Keys with no flag, for \`--config\` and \`--set\`:

    | Key | Type | Default | Description |
    | --- | --- | --- | --- |
    | \`model.kvHeads\` | a whole number |  | Heads for &lt;k\\|v> |
    | \`training.saveEvery\` | a whole number or text matching \`/^\\d+m$/\` |  |  |
    "
  `);
});
