import { expect, test } from "vitest";
import { version } from "../../package.json";
import { run } from "./run.js";

test("--help lists the commands and the exit codes", async () => {
  const { code, stdout } = await run(["--help"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/serve.*check.*race.*inspect.*forget.*Exit codes/s);
});

test("--version is the package's", async () => {
  expect(await run(["--version"])).toMatchObject({ code: 0, stdout: `${version}\n` });
});

test.each([
  [[], "Usage:"],
  [["chekc"], "Did you mean check?"],
  [["race", "--count", "0"], "whole number from 1 to 100000"],
  [["race", "--count", "100001"], "whole number from 1 to 100000"],
  [["race", "localhost:4000"], "whole URL"],
  [["race", "--header", "no colon"], '"Name: value"'],
  [["race", "--variables", "{}"], "--variables needs --query"],
  [["inspect"], "missing required argument 'field'"],
  [["inspect", "createUser", "{name: Ada}"], "JSON object"],
  [["forget", "createUser", "[]"], "JSON object"],
])("the wrong command line %j exits with 2 and says why", async (args, reason) => {
  // Nothing can listen on port 0, so a regression cannot reach someone's server.
  const result = await run(args, { PORT: "0" });
  expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(reason) });
});

test("a server that cannot start exits with 1, naming the setting and showing no stack", async () => {
  const { code, stderr } = await run(["serve"], { PORT: "eighty" });
  expect(code).toBe(1);
  expect(stderr).toContain("PORT");
  expect(stderr).not.toMatch(/^\s+at /m);
});
