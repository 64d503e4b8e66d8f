import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

export const percentile = (samples: number[], share: number) =>
  samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * share))];

export const median = (samples: number[]) => percentile(samples, 0.5);

export async function timed(work: () => unknown): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Runs the contenders in turn, round after round, so that a busy moment hits them alike. Gives each one's median. */
export async function sideBySide(rounds: number, contenders: Record<string, () => Promise<number>>) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure());
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

/** Resident memory in MiB, on Linux: `VmRSS` now, or `VmHWM` at its peak. */
export const memoryOf = (pid: number, field = 'VmHWM') =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** Waits for a program from `start`, and adds to its result the peak memory that it had when it was last sampled. */
export async function withPeakMemory({ child, done }) {
  let mebibytes = 0;
  const sampling = setInterval(() => {
    try {
      mebibytes = memoryOf(child.pid);
    } catch {
      // It has just ended.
    }
  }, 10);
  const result = await done.finally(() => clearInterval(sampling));
  assert.notEqual(mebibytes, 0, `it ended before its memory was read: ${result.stderr}`);
  return { ...result, mebibytes };
}

export const ms = (value: number) => `${value.toFixed(value < 10 ? 2 : 0)} ms`;

/** Prints a figure beside its target, which is `{ atMost }` or `{ atLeast }`, if it has one. */
export function report(name: string, value: number, unit: string, { atMost = 0, atLeast = 0, detail = '' } = {}) {
  const met = atMost ? value <= atMost : value >= atLeast;
  const target =
    atMost || atLeast ? ` (target ${atMost ? '≤' : '≥'} ${atMost || atLeast}${unit}: ${met ? 'met' : 'MISSED'})` : '';
  console.log(`${name}: ${value.toFixed(value < 20 ? 2 : 0)}${unit}${target}${detail && `; ${detail}`}`);
}
