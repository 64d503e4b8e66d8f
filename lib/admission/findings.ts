import { messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { isSecret, secretMasker, withoutTokens } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionRequest, Finding } from '../hooks/admission.ts';
import { PublicError } from '../hooks/failure.ts';
import { type AdmissionInfo, modeOf } from '../hooks/match-rules.ts';
import { exceptionFor } from './exceptions.ts';

export interface HookFinding extends Finding {
  hook: string;
  /** The hook threw or ran out of time. */
  failed?: boolean;
  /** Why a denial was downgraded to a warning. An exception marks the hook's own warnings too. */
  softened?: 'mode' | 'exception' | 'failurePolicy' | 'template';
}

const isFinding = (value: unknown): value is Finding =>
  isRecord(value) && (value.verdict === 'deny' || value.verdict === 'warn') && typeof value.message === 'string';

/** Checks what a hook returned. `false` or a bare string may have been meant as a denial, so neither is an allow. */
export function returnedFindings(returned: unknown): Finding[] {
  if (returned === undefined || returned === null) return [];
  const findings = Array.isArray(returned) ? returned.flat(Number.POSITIVE_INFINITY).filter(Boolean) : [returned];
  if (findings.every(isFinding)) return findings;
  throw new PublicError('it must return nothing, deny(message), warn(message) or a list of those');
}

export const failureOf = (hook: AdmissionInfo, error: unknown): HookFinding => ({
  hook: hook.name,
  verdict: 'deny',
  message: `failed: ${messageOf(error)}`,
  failed: true,
});

// Cached, because building a masker takes time proportional to the Secret, and a hook may report on every key.
const maskers = new WeakMap<AdmissionRequest, (text: string) => string>();

function withoutSecrets(message: string, request: AdmissionRequest): string {
  const masked = maskers.get(request) ?? secretMasker([request.object, request.oldObject].filter(isSecret));
  maskers.set(request, masked);
  return masked(withoutTokens(message));
}

/** Masks Secret values, and downgrades a denial to a warning if an exception, the mode or the failure policy says so. */
export function applyEnforcement(
  finding: HookFinding,
  hook: AdmissionInfo,
  request: AdmissionRequest,
  settings: Settings,
): HookFinding {
  const message = withoutSecrets(finding.message, request);
  const exception = exceptionFor(hook, request, settings);
  if (exception) {
    const excepted = `${message} (excepted until ${exception.until}: ${exception.reason})`;
    return { ...finding, verdict: 'warn', message: excepted, softened: 'exception' };
  }
  if (finding.verdict === 'warn') return { ...finding, message };
  if (modeOf(hook, settings) === 'warn') return { ...finding, verdict: 'warn', message, softened: 'mode' };
  const ignored = finding.failed && hook.options.failurePolicy === 'Ignore';
  return ignored ? { ...finding, verdict: 'warn', message, softened: 'failurePolicy' } : { ...finding, message };
}
