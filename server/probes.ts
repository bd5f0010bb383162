import { createServer, type Server } from "node:http";
import type { Check } from "../runtime/operator/operator.ts";
import { messageOf, printable } from "../runtime/base/text.ts";
import { within } from "../runtime/base/timing.ts";
import type { MetricsRegistry } from "../runtime/telemetry/metrics.ts";

type Checks = Readonly<Record<string, Check>>;
type Page = () => Promise<{ status: number; body: string; type?: string }>;

const checkTimeoutMs = 3000;

export function probeServer(health: Checks, readiness: Checks): Server {
  return pageServer({ "/healthz": () => runChecks(health), "/readyz": () => runChecks(readiness) });
}

export function metricsServer(metrics: MetricsRegistry): Server {
  return pageServer({
    "/metrics": async () => ({ status: 200, body: await metrics.scrape(), type: metrics.contentType }),
  });
}

async function runChecks(checks: Checks): ReturnType<Page> {
  const failures = await Promise.all(
    Object.entries(checks).map(([name, check]) =>
      within(checkTimeoutMs, Promise.resolve().then(check), () => new Error("timed out")).then(
        () => "",
        (error: unknown) => `${printable(`${name}: ${messageOf(error)}`)}\n`,
      ),
    ),
  );
  const body = failures.join("");
  return body ? { status: 503, body } : { status: 200, body: "ok\n" };
}

function pageServer(pages: Record<string, Page>): Server {
  const notFound: Page = () => Promise.resolve({ status: 404, body: `try ${Object.keys(pages).join(" or ")}\n` });
  return createServer((request, response) => {
    const [path = ""] = (request.url ?? "").split("?");
    const page = (path.startsWith("/") && pages[path]) || notFound;
    void page()
      .catch((error: unknown) => ({ status: 500, body: `${printable(messageOf(error))}\n`, type: undefined }))
      .then(({ status, body, type = "text/plain; charset=utf-8" }) => {
        response.writeHead(status, { "content-type": type }).end(body);
      });
  });
}
