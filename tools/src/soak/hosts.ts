import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "zx";
import { differenceOf, shortRuns } from "./short-run.js";

const HOSTS = [1, 2].map((number) => ({ name: `offramp-${process.pid}-${number}`, address: `10.213.0.${number}` }));

/** Stands in for ssh: it runs a command in the namespace of an address, under a host name of its own. */
const REMOTE_SHELL = [
  "#!/bin/sh",
  'while case "$1" in -*) true;; *) false;; esac; do shift; done',
  `case "$1" in ${HOSTS.map(({ name, address }) => `${address}) host=${name};;`).join(" ")} *) exit 255;; esac`,
  "shift",
  'exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"',
].join("\n");

/** Two network namespaces, joined only by a virtual cable, must train as one process does. It needs root and iproute2. */
export async function checkHosts(scratch: string): Promise<void> {
  const command = await shortRuns(scratch);
  const [first, second] = HOSTS.map(({ name }) => name) as [string, string];
  const [hostfile, shell] = [join(scratch, "hosts"), join(scratch, "remote-shell")];
  writeFileSync(hostfile, HOSTS.map(({ address }) => `${address} slots=2\n`).join(""));
  writeFileSync(shell, REMOTE_SHELL, { mode: 0o755 });
  const env = { ...process.env, OMPI_MCA_plm_rsh_agent: shell, OMPI_MCA_pml: "ob1", OMPI_MCA_btl: "self,vader,tcp" };
  try {
    for (const { name } of HOSTS) await $`ip netns add ${name}`;
    await $`ip link add cable netns ${first} type veth peer name cable netns ${second}`;
    for (const { name, address } of HOSTS) {
      await $`ip -n ${name} address add ${address}/24 dev cable`;
      for (const link of ["lo", "cable"]) await $`ip -n ${name} link set ${link} up`;
    }
    await $({ quiet: true })`${command("alone", "--optimizer adamw")}`;
    const flags = "--optimizer adamw --data-parallel 2 --tensor-parallel 2 --threads 1";
    await $({ quiet: true, env })`ip netns exec ${first} ${command("spread", flags)} --hostfile ${hostfile}`;
    const sent = Number((await $`ip netns exec ${second} cat /sys/class/net/cable/statistics/tx_bytes`).stdout);
    const difference = differenceOf(join(scratch, "alone"), join(scratch, "spread"));
    console.log(
      `The second host sent ${(sent / 1e6).toFixed(1)} MB, and the run is within ${difference.toExponential(1)} of one process`,
    );
    assert.ok(sent > 1e6 && difference < 1e-4);
  } finally {
    for (const { name } of HOSTS) await $({ quiet: true, nothrow: true })`ip netns delete ${name}`;
  }
}
