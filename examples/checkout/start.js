// `npm run example`: the GraphQL server on a throw-away database, and the checkout page on another origin.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { context } from "esbuild";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The server picks a free port, and names it in its log. */
function urlOf(server) {
  return new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("The GraphQL server did not start.")));
    createInterface(server.stdout).on("line", (line) => {
      const { msg, url } = JSON.parse(line);
      if (msg === "listening") resolve(url);
    });
  });
}

async function createCustomer(url) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ query: 'mutation { createUser(name: "Visitor", age: 30, sex: OTHER) { id } }' }),
  });
  return (await response.json()).data.createUser.id;
}

const folder = mkdtempSync(join(tmpdir(), "checkout-"));
// None of the visitor's own settings apply, so the example cannot write to a real database.
const server = spawn(process.execPath, [here("../../dist/app/cli/main.js"), "serve"], {
  cwd: folder,
  env: { PORT: "0" },
  stdio: ["ignore", "pipe", "inherit"],
});
const stopped = once(server, "exit");
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => server.kill());

try {
  const url = await urlOf(server);
  const bundler = await context({
    entryPoints: [here("index.html"), here("style.css"), here("page.ts")],
    loader: { ".html": "copy" },
    bundle: true,
    format: "esm",
    outdir: folder,
    write: false,
    define: { GRAPHQL_URL: JSON.stringify(url), USER_ID: JSON.stringify(await createCustomer(url)) },
  });
  const { port } = await bundler.serve({ host: "127.0.0.1" });
  console.log(`Checkout page: http://127.0.0.1:${port}/\nGraphQL server: ${url}\nCtrl-C stops both.`);
  await stopped;
  await bundler.dispose();
} finally {
  server.kill();
  await stopped;
  rmSync(folder, { recursive: true });
}
