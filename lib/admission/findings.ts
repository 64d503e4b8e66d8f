import { messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { isSecret, secretMasker, withoutTokens } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionRequest, Finding } from '../hooks/admission.ts';
import { PublicError } from '../hooks/failure.ts';
import { type AdmissionInfo, modeOf } from '../hooks/match-rules.ts';
import { isRemoval } from './bookkeeping.ts';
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

const hasTextDetails = ({ field, url }: Finding): boolean =>
  [field, url].every((text) => typeof (text ?? '') === 'string');

/** Checks what a hook returned. `false` or a bare string may have been meant as a denial, so neither is an allow. */
export function returnedFindings(returned: unknown): Finding[] {
  if (returned === undefined || returned === null) return [];
  const findings = Array.isArray(returned) ? returned.flat(Number.POSITIVE_INFINITY).filter(Boolean) : [returned];
  if (!findings.every(isFinding))
    throw new PublicError('it must return nothing, deny(message), warn(message) or a list of those');
  if (!findings.every(hasTextDetails)) throw new PublicError("a finding's field and url must be text");
  return findings;
}

/** Only the known parts of a finding, with `edit` applied to each that is text. */
export const withTexts = ({ verdict, message, field, url }: Finding, edit: (text: string) => string): Finding => ({
  verdict,
  message: edit(message),
  ...(field && { field: edit(field) }),
  ...(url && { url: edit(url) }),
});

export const isAmong = (findings: Finding[], { message, field }: Finding): boolean =>
  findings.some((other) => other.message === message && other.field === field);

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
  unmasked: HookFinding,
  hook: AdmissionInfo,
  request: AdmissionRequest,
  settings: Settings,
): HookFinding {
  const finding = { ...unmasked, ...withTexts(unmasked, (text) => withoutSecrets(text, request)) };
  const exception = exceptionFor(hook, request, settings);
  if (exception) {
    const excepted = `${finding.message} (excepted until ${exception.until}: ${exception.reason})`;
    return { ...finding, verdict: 'warn', message: excepted, softened: 'exception' };
  }
  if (finding.verdict === 'warn') return finding;
  if (modeOf(hook, settings) === 'warn') return { ...finding, verdict: 'warn', softened: 'mode' };
  // A broken hook must not keep objects from being deleted.
  const ignored = finding.failed && (hook.options.failurePolicy === 'Ignore' || isRemoval(request));
  return ignored ? { ...finding, verdict: 'warn', softened: 'failurePolicy' } : finding;
}
