// Runs the commands on the server's page, through a shell, against servers started here.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folderWith, ROOT } from "../cli/run.js";
import { missing } from "../support/programs.js";
import { startRedis } from "../support/redis.js";
import { startServer } from "../support/server.js";
import { codeOf, SECTIONS } from "./markdown.js";

/** Times and the widths of columns differ from run to run. */
const shapeOf = (text: string): string => text.replace(/[\d.]+ m?s\b/g, "TIME").replace(/ +/g, " ");

test.skipIf(missing("redis"))("the commands succeed, and print what the page shows", async () => {
  const cwd = folderWith({ "schema.graphql": readFileSync(join(ROOT, "schema.graphql")) });
  const redis = await startRedis();
  const [first, second] = await Promise.all([startServer(redis.env, cwd), startServer(redis.env, cwd)]);
  const env = {
    ...redis.env,
    PORT: `${first.port}`,
    FIRST_URL: first.url,
    SECOND_URL: second.url,
    NODE: process.execPath,
    MAIN: join(ROOT, "dist/app/cli/main.js"),
  };

  // test/package installs the tarball.
  const sections = SECTIONS.filter(
    (section) => section.page === "docs/server.md" && codeOf(section, "sh").join().includes("npx"),
  );
  expect(sections).not.toEqual([]);
  for (const section of sections) {
    const script = ['npx() { shift; "$NODE" "$MAIN" "$@"; }', ...codeOf(section, "sh")].join("\n");
    const { stdout } = await promisify(execFile)("/bin/sh", ["-ec", script], { cwd, env });
    for (const sample of codeOf(section, "text"))
      expect(shapeOf(stdout)).toContain(shapeOf(sample.split("\n")[0]));
  }
});
