import { $, type Shell } from "zx";

/** Variables that would carry the caller's checkout, compiler flags or settings into what should be a new user's shell. */
const WITHHELD: RegExp = /^(NODE_PATH|INIT_CWD|CXXFLAGS|OFFRAMP_\w+|GIT_(DIR|INDEX_FILE|WORK_TREE))$/;

/** Runs commands in `cwd`. Their output is shown only in the error of one that fails. */
export function shellIn(cwd: string, variables: NodeJS.ProcessEnv = {}): Shell {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
  return $({ cwd, env: { ...inherited, ...variables }, quiet: true, timeout: "10m", timeoutSignal: "SIGKILL" });
}
