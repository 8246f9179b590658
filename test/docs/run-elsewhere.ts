/** The pages whose code is not run by examples.test.ts, each with the test that runs it. */
export const RUN_ELSEWHERE: Record<string, string> = {
  "docs/guides/frontend.md": "test/client/clients.test.ts",
  "docs/guides/set-up.md": "test/stacks/hosts/setups.test.ts",
};
