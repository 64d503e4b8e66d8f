import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { buildFunctions } from '../../../lib/build/functions.ts';
import { loopbackCertificate } from '../../../lib/dev/local/certificate.ts';
import { freePort } from '../../../lib/dev/local/cluster.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { scratchFolder, writeFiles, writeProject } from '../../support/project.ts';

export const secret = 'a-secret-for-the-benchmark-only';
export const listener = join(import.meta.dirname, 'listener.js');

export const certificate = await loopbackCertificate();
const folder = writeFiles(scratchFolder(), certificate);

/** Gives the path of each packaged function's entry. */
export async function packageHooks(code: string, functions) {
  const imports =
    "import { convert, deny, mutate, validate } from 'podless'; import { Namespace, Pod } from 'podless/kinds';";
  const project = await loadProject(writeProject({ 'hooks/hooks.ts': imports + code }));
  const built = await buildFunctions(project, {
    functions,
    clusters: [project.settings],
    outDirectory: scratchFolder(),
    platform: 'lambda',
  });
  return Object.fromEntries(built.map((each) => [each.name, join(each.folder, 'index.mjs')]));
}

/** One TLS connection with a bare HTTP/1.1 client, which adds as little as possible to what is measured. */
async function open(port: number) {
  const socket = connect({ host: '127.0.0.1', port, ca: certificate.cert }).setNoDelay();
  await once(socket, 'secureConnect');
  let waiting;
  let received = '';
  socket.setEncoding('latin1').on('error', (error) => waiting?.reject(error));
  socket.on('data', (text) => {
    received += text;
    const bodyAt = received.indexOf('\r\n\r\n') + 4;
    if (received.length < bodyAt + Number(/content-length: (\d+)/i.exec(received)?.[1] ?? Number.POSITIVE_INFINITY))
      return;
    waiting.resolve({ status: Number(received.slice(9, 12)), body: received.slice(bodyAt) });
    received = '';
  });
  return (path: string, body: string) => {
    waiting = Promise.withResolvers();
    socket.write(
      `POST ${path} HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
    );
    return waiting.promise;
  };
}

/** Starts a server, and times it from spawn to its first verdict. Its log goes to a file. */
export async function startServer({ args, env = {}, path }, review: string) {
  const port = await freePort();
  const log = openSync(join(folder, 'log'), 'w');
  const tls = { PORT: port, SSL_CERT_PATH: join(folder, 'cert'), SSL_KEY_PATH: join(folder, 'key') };
  const started = performance.now();
  const child = spawn(process.execPath, args, {
    env: { PODLESS_SECRETS: secret, ...tls, ...env },
    stdio: ['ignore', log, log],
  });
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  let post;
  while (performance.now() - started < 30_000 && child.exitCode === null) {
    post ??= await open(port).catch(() => undefined);
    const answer = await post?.(path, review);
    if (answer?.status === 200) {
      const stop = () => process.off('exit', kill) && kill() && once(child, 'exit');
      return {
        post,
        port,
        stop,
        pid: child.pid,
        firstMs: performance.now() - started,
        first: JSON.parse(answer.body).response,
      };
    }
    await sleep(2);
  }
  throw new Error(`${args.join(' ')} gave no verdict`);
}
