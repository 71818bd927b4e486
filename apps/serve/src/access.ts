import { createHash, timingSafeEqual } from "node:crypto";
import { BlockList, isIP } from "node:net";
import { hostname } from "node:os";
import { InputError } from "@offramp/base";
import { HttpError } from "./errors.js";
import type { ServeSettings } from "./settings.js";

const LOOPBACK: BlockList = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

const isLoopback = (name: string): boolean =>
  name === "localhost" || (isIP(name) > 0 && LOOPBACK.check(name, isIP(name) === 6 ? "ipv6" : "ipv4"));

/** In lower case, and without a port or the brackets of IPv6. */
function nameOf(host: string): string {
  const [, bracketed, plain] = /^(?:\[(.*)\]|([^:]*))(?::\d*)?$/.exec(host) ?? [];
  return (bracketed ?? plain ?? host).toLowerCase();
}

/** Digests have one length, so that comparing them says nothing of the key's. */
const digestOf = (key: string): Buffer => createHash("sha256").update(key).digest();

/** Who may ask. */
export class Access {
  readonly #keyDigest: Buffer | undefined;
  readonly #isExposed: boolean;
  readonly #names: ReadonlySet<string>;

  constructor({ host, apiKey, allowUnauthenticated, allowedHosts }: ServeSettings) {
    this.#isExposed = !isLoopback(nameOf(host));
    if (apiKey !== undefined && !/^[!-~]+$/.test(apiKey)) {
      throw new InputError(
        "The key in --api-key or OFFRAMP_API_KEY must be printable ASCII with no spaces, and not empty.",
      );
    }
    if (this.#isExposed && apiKey === undefined && !allowUnauthenticated) {
      throw new InputError(
        `--host ${host} lets other machines in. Set --api-key or OFFRAMP_API_KEY, or add --allow-unauthenticated.`,
      );
    }
    this.#keyDigest = apiKey === undefined ? undefined : digestOf(apiKey);
    const listed = allowedHosts.flatMap((names) => names.split(",").map((name) => name.trim()));
    this.#names = new Set([host, ...listed, ...(this.#isExposed ? [hostname()] : [])].map(nameOf));
  }

  /** A web page can point a name of its own at this address, and so reach it. It cannot do that with a number. */
  checkHost(header: string | undefined): void {
    const name = nameOf(header ?? "");
    if (isLoopback(name) || this.#names.has(name) || this.#names.has("*") || (this.#isExposed && isIP(name))) return;
    throw new HttpError(403, "The server does not answer to the name in the Host header. Add it to --allowed-hosts.", {
      code: "host_not_allowed",
    });
  }

  checkKey(authorization: string | undefined): void {
    const [, given = ""] = /^Bearer +(\S+)$/i.exec(authorization ?? "") ?? [];
    if (!this.#keyDigest || timingSafeEqual(digestOf(given), this.#keyDigest)) return;
    throw new HttpError(401, 'The API key is missing or wrong. Send it as "Authorization: Bearer KEY".', {
      code: "invalid_api_key",
    });
  }
}
