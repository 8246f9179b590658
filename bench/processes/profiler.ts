// Preloaded under --profile. The first SIGUSR2 starts a CPU profile, and the second saves it to PROFILE_FILE.
import { renameSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";

const file = process.env.PROFILE_FILE as string;
const session = new Session();
let started = false;

process.on("SIGUSR2", async () => {
  if (started) {
    const { profile } = await session.post("Profiler.stop");
    // The benchmark reads the file as soon as it exists.
    writeFileSync(`${file}.part`, JSON.stringify(profile));
    renameSync(`${file}.part`, file);
  } else {
    started = true;
    session.connect();
    await session.post("Profiler.enable");
    await session.post("Profiler.start");
  }
});
