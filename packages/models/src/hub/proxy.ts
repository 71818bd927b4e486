// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, which Node's own fetch ignores. Unlike curl and Python, proxy-from-env does not
// take a domain in NO_PROXY to cover the hosts in it. undici's EnvHttpProxyAgent sends https through HTTP_PROXY, and
// does not say whether a request that failed went through a proxy.
import { HubFault } from "./faults.js";

/** The variable's name and value. The lower-case spelling comes first, as elsewhere. */
function variable(name: string): [name: string, value: string] {
  const spelling = process.env[name] ? name : name.toUpperCase();
  return [spelling, process.env[spelling]?.trim() ?? ""];
}

function isExempt({ hostname, port, protocol }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, "");
  const names = [host, hostname, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  const entries =
    variable("no_proxy")[1]
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  return entries.some(
    (entry) => entry === "*" || names.some((name) => `.${name}`.endsWith(entry.replace(/^\*?\.?/, "."))),
  );
}

/**
 * `fetch`, through the proxy that the environment names for `url`, until `signal` closes the connection. A fault never
 * quotes the proxy's address, which may hold a password.
 */
export async function fetchByProxy(url: URL, init: RequestInit & { signal: AbortSignal }): Promise<Response> {
  const [name, given] = variable(url.protocol === "https:" ? "https_proxy" : "http_proxy");
  if (!given || isExempt(url)) return fetch(url, init);
  const address = given.includes("://") ? given : `http://${given}`;
  if (!URL.canParse(address) || !/^https?:/i.test(address)) {
    throw new HubFault(`${name} is not the address of an HTTP proxy, such as http://proxy:3128`);
  }
  // The agent goes with its own package's fetch, since Node's may be of another major version.
  const { fetch: fetchThrough, Pool, ProxyAgent } = await import("undici");
  try {
    const dispatcher = new ProxyAgent({
      uri: address,
      // Otherwise undici connects again without end to a proxy that hangs up.
      factory: (origin, options) =>
        new Pool(origin, options).on("connectionError", (_, targets, error) => {
          for (const target of targets) void target.destroy(error);
        }),
    });
    init.signal.addEventListener("abort", () => void dispatcher.destroy());
    return (await fetchThrough(url, { ...(init as object), dispatcher })) as unknown as Response;
  } catch (error) {
    init.signal.throwIfAborted();
    let cause = error as NodeJS.ErrnoException;
    while (cause.cause instanceof Error) cause = cause.cause;
    const status = /^Proxy response \((\d+)\)/.exec(cause.message)?.[1];
    throw new HubFault(
      status
        ? `the proxy in ${name} answered HTTP ${status}`
        : `the connection through the proxy in ${name} failed (${cause.code ?? cause.name})`,
    );
  }
}
