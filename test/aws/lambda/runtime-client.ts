// Runs a packaged function as Lambda does: under AWS's own runtime client, which polls a Runtime API on loopback.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { cacheFolder } from '../../../launcher/programs.js';
import { lambdaNodeFlags } from '../../../lib/dev/local/function-process.ts';
import { exec } from '../../support/cli.ts';

const version = '4.0.2';

/** Compiles the client on first use, which takes cmake, a C++ compiler and a few minutes. */
export async function runtimeClient() {
  const prefix = join(cacheFolder(), `aws-lambda-ric-${version}`);
  const folder = join(prefix, 'node_modules/aws-lambda-ric');
  if (!existsSync(join(folder, 'rapid-client.node'))) {
    mkdirSync(prefix, { recursive: true });
    const node = join(process.execPath, '../..');
    // conda-forge's Node keeps libuv's headers beside its own.
    const env = { npm_config_nodedir: node, CPATH: join(node, 'include') };
    const { code, stderr } = await exec(
      'npm',
      ['install', '--no-audit', '--prefix', prefix, `aws-lambda-ric@${version}`],
      { env },
    );
    if (code !== 0) throw new Error(stderr);
  }
  return join(folder, 'index.mjs');
}

/** The process is frozen whenever it waits for an invocation. */
export async function startUnderRuntimeClient(client, folder, env) {
  const calls = new EventEmitter();
  let waiting = once(calls, 'next');
  const server = createServer(async (request, response) => {
    const step = request.url.split('/').at(-1);
    if (step === 'next') return void calls.emit('next', response);
    const body = await json(request);
    response.writeHead(202).end();
    calls.emit('done', step === 'response' ? { result: body } : { error: body });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const child = spawn(process.execPath, [...lambdaNodeFlags, client, 'index.handler'], {
    cwd: folder,
    env: {
      ...env,
      AWS_LAMBDA_RUNTIME_API: `127.0.0.1:${server.address().port}`,
      LAMBDA_TASK_ROOT: folder,
      AWS_LAMBDA_FUNCTION_NAME: 'test',
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '1024',
      AWS_LAMBDA_LOG_GROUP_NAME: 'test',
      AWS_LAMBDA_LOG_STREAM_NAME: 'test',
      _HANDLER: 'index.handler',
    },
  });
  const lambda = { output: '' };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (lambda.output += text));
  const exited = once(child, 'close').then((how) =>
    Promise.reject(new Error(`the runtime exited (${how}):\n${lambda.output}`)),
  );
  exited.catch(() => {});

  async function invoke(event) {
    const [response] = await Promise.race([waiting, exited]);
    const done = once(calls, 'done');
    waiting = once(calls, 'next');
    child.kill('SIGCONT');
    response.writeHead(200, {
      'Content-Type': 'application/json',
      'Lambda-Runtime-Aws-Request-Id': crypto.randomUUID(),
      'Lambda-Runtime-Deadline-Ms': Date.now() + 60_000,
      'Lambda-Runtime-Invoked-Function-Arn': 'arn:aws:lambda:us-east-1:123456789012:function:test',
    });
    response.end(JSON.stringify(event));
    const [[outcome]] = await Promise.race([Promise.all([done, waiting]), exited]);
    child.kill('SIGSTOP');
    return outcome;
  }
  let last = Promise.resolve();
  /** Gives `{ result }` or `{ error }`. An instance takes one call at a time. */
  lambda.invoke = (event = {}) => (last = last.then(() => invoke(event)));
  lambda.stop = () => {
    child.kill('SIGKILL');
    server.close().closeAllConnections();
  };
  return lambda;
}
