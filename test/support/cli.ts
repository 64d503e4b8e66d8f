import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { root } from './project.ts';

/** Starts a program, and collects what it prints. */
export function start(program: string, args: string[], { input = '', env = {}, cwd = root } = {}) {
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, NO_COLOR: '1', KUBECONFIG: '/nonexistent', ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  return { child, output, done: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

/** Resolves with `{ code, stdout, stderr }`, whatever the exit code. */
export const exec = (program: string, args: string[], options = {}) => start(program, args, options).done;

export const startPodless = (args: string[], options = {}) =>
  start(process.execPath, [join(root, 'lib/cli/main.ts'), ...args], options);

export const podless = (args: string[], options = {}) => startPodless(args, options).done;

export const kubectl = (cluster, args: string[], input = '') =>
  exec(cluster.kubectl, ['--kubeconfig', cluster.kubeconfig, '--cache-dir', `${cluster.kubeconfig}.cache`, ...args], {
    input,
  });
