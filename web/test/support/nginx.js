// A real nginx in front of a server. It ends TLS and strips a path prefix.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

import { until } from "./browser.js";

/** Serves `upstream` as the manual or `locations` says to, until test `t` ends, and gives the page's address. */
export async function behindNginx(t, upstream, locations) {
  const manual = await readFile(join(import.meta.dirname, "../../../docs/page.md"), "utf8");
  const location = (locations ?? /```nginx\n(.*?)```/s.exec(manual)[1]).replace("http://127.0.0.1:3000", upstream);
  const [cwd, port] = [await mkdtemp(join(tmpdir(), "outcry-nginx-")), await freePort()];
  const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem";
  await promisify(execFile)("openssl", `req -x509 ${key} -out cert.pem -subj /CN=localhost`.split(" "), { cwd });
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  await writeFile(
    join(cwd, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${folders.join(" ")}
      server { listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; ${location} }
    }`,
  );
  const nginx = spawn("nginx", ["-p", cwd, "-c", "nginx.conf", "-e", "stderr"], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const closed = once(nginx, "close");
  t.after(async () => {
    nginx.kill();
    await closed;
    await rm(cwd, { recursive: true });
  });
  await until("nginx listens", () => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").then(
      () => socket.destroy(),
      () => false,
    );
  });
  return `https://127.0.0.1:${port}/drops`;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
