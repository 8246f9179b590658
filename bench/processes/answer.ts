/** Says that this process is ready, and then answers the benchmark's messages. */
export function answer<Question>(reply: (question: Question) => Promise<object>): void {
  process.on("message", async (question) => process.send?.(await reply(question as Question)));
  process.send?.("ready");
}
