import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * Stands between a page and a real server for the rest of a test, so that the test decides when a reply's tokens arrive
 * and when the server is gone. `bodies` are those of the requests to generate.
 */
export async function openRelay(server) {
  const [scripts, bodies] = [[], []];
  let target = server;
  let editList = null;

  async function relay(request, response) {
    const { method, url, headers } = request;
    const body = method === "POST" ? await text(request) : undefined;
    const answer = await target.send(method, url, body, { headers: { authorization: headers.authorization ?? "" } });
    if (editList && answer.ok && url === "/v1/models")
      return response.end(JSON.stringify({ data: editList((await answer.json()).data) }));
    const script = body && bodies.push(JSON.parse(body)) && scripts.shift();
    response.writeHead(
      answer.status,
      Object.fromEntries([...answer.headers].filter(([name]) => /^content-/.test(name))),
    );
    if (!script) return response.end(await answer.text());
    let count = 0;
    for (const event of (await answer.text()).split(/(?<=\n\n)/)) {
      const data = event.includes("[DONE]") ? undefined : JSON.parse(event.slice("data: ".length));
      for (const token of data?.choices[0].exit.tokens ?? []) {
        while (count >= script.until) await script.hold();
        token.text = script.texts?.[count % script.texts.length] ?? token.text;
        const { delta } = data.choices[0];
        if (delta && script.texts) delta.content = token.text;
        if (count < script.thinks) data.choices[0].delta = { reasoning_content: token.text };
        count++;
      }
      response.write(data ? `data: ${JSON.stringify(data)}\n\n` : event);
    }
    response.end();
  }

  const http = createServer((request, response) => (target ? relay(request, response) : response.destroy()));
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => http.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${http.address().port}`,
    bodies,
    /** Breaks every connection, and sends new requests to this server, if there is one. */
    leadTo(next) {
      target = next;
      http.closeAllConnections();
    },
    /** From now on, the list of models goes through `edit`. */
    list(edit) {
      editList = edit;
    },
    /**
     * The next reply has `texts` in turn for its tokens, which no random model writes. The first `thinks` of them are its
     * thinking, and it is held after `until`.
     */
    script({ texts = undefined, thinks = 0, until = Number.POSITIVE_INFINITY }) {
      const events = new EventTarget();
      const hold = () => {
        events.dispatchEvent(new Event("held"));
        return once(events, "released");
      };
      const script = { texts, thinks, until, hold };
      scripts.push(script);
      return {
        held: once(events, "held"),
        release(next = Number.POSITIVE_INFINITY) {
          script.until = next;
          events.dispatchEvent(new Event("released"));
        },
      };
    },
  };
}
