/** Seconds, or text such as `30s`, `10m` or `1h30m`. */
export type Duration = number | string;

const unitsMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const part = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

function textMs(text: string): number {
  if (text.replace(part, '') !== '') return Number.NaN;
  return [...text.matchAll(part)].reduce((sum, [, size, unit = '']) => sum + Number(size) * (unitsMs[unit] ?? 0), 0);
}

/** A duration in milliseconds. Throws for anything else, zero included. */
export function durationMs(duration: Duration): number {
  const ms = typeof duration === 'string' ? textMs(duration) : duration * 1000;
  if (ms > 0 && Number.isFinite(ms)) return Math.ceil(ms);
  throw new Error(
    `${JSON.stringify(duration)} is not a duration: give seconds above 0, or text such as "30s" or "10m"`,
  );
}
