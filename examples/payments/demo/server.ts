// The shop on the local provider, as a process that the tour can kill.
import { createApp } from "../src/app.js";
import { localAccount } from "./provider/server.js";

const [databaseUrl, providerPort, port] = [process.env.DATABASE_URL ?? "", ...process.argv.slice(2)];
process.on("disconnect", () => process.exit());

const app = await createApp({ databaseUrl, ...localAccount(Number(providerPort)) });
await app.listen(port, "127.0.0.1");
process.send?.(app.getHttpServer().address().port);
