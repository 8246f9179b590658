/** The pages whose code is not run by examples.test.ts, each with the test that runs it. */
export const RUN_ELSEWHERE: Record<string, string> = {
  "README.md": "test/stacks/hosts/readme.test.ts",
  "docs/guides/frontend.md": "test/client/clients.test.ts",
  "docs/guides/set-up.md": "test/stacks/hosts/set-up-page.test.ts",
  "docs/guides/roll-out.md": "test/stacks/hosts/existing-apps.test.ts",
  "docs/guides/existing-apps.md": "test/stacks/hosts/existing-apps.test.ts, and test/vendure",
};
