/** A verdict as annotations for the API server's audit log, which puts the webhook's name before each key. */
import type { HookFinding } from './findings.ts';

// Every annotation is stored with its audit event, and log services drop or cut an event that is too large.
const maxBytes = 4096;
const maxTextLength = 256;

const shortened = (text?: string): string | undefined =>
  text && text.length > maxTextLength ? `${text.slice(0, maxTextLength - 1).toWellFormed()}…` : text;

/** As many findings as fit, as a JSON list. Each hook's first comes before any hook's second, so that none is hidden. */
function listOf(findings: HookFinding[]): { list: string; omitted: number } {
  const byHook = [...Map.groupBy(findings, ({ hook }) => hook).values()];
  const ordered = [...byHook.flatMap((own) => own.slice(0, 1)), ...byHook.flatMap((own) => own.slice(1))];
  const entries: string[] = [];
  let bytes = 1;
  for (const { hook, message, field, failed, softened } of ordered) {
    const entry = JSON.stringify({ hook, message: shortened(message), field: shortened(field), failed, softened });
    bytes += Buffer.byteLength(entry) + 1;
    if (bytes > maxBytes) break;
    entries.push(entry);
  }
  return { list: `[${entries}]`, omitted: findings.length - entries.length };
}

/** The keys are fixed, as a hook's name may hold characters that a key may not. */
export function auditAnnotationsOf(findings: HookFinding[]): Record<string, string> | undefined {
  if (findings.length === 0) return undefined;
  const annotations: Record<string, string> = {};
  for (const [key, own] of Map.groupBy(findings, ({ verdict }) => (verdict === 'deny' ? 'denials' : 'warnings'))) {
    const { list, omitted } = listOf(own);
    annotations[key] = list;
    if (omitted > 0) annotations[`${key}-omitted`] = String(omitted);
  }
  return annotations;
}
