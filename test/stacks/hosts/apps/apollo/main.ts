import { startStandaloneServer } from "@apollo/server/standalone";
import { signIn } from "./auth.js";
import { server } from "./server.js";

const { url } = await startStandaloneServer(server, {
  listen: { host: "127.0.0.1", port: 0 },
  context: signIn,
});
console.log(`Listening on ${url}`);
