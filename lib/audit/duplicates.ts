/** Gives a workload's finding once, though its template and each of its replicas have it. */
import { digestJson } from '../core/digest.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import type { Reviewed } from './review.ts';
import type { AuditFinding, Subject } from './summary.ts';

/** What one object adds to the results of its subject. */
export interface Verdicts {
  subject: Subject;
  /** Those that the subject did not have yet, by a fingerprint that is the same for each replica and in each audit. */
  findings: Map<string, AuditFinding>;
  /** The validators that have any finding for the object, new or not. */
  flagged: string[];
  /** The validators that ran, but for those that a replica shares with a template that was audited. */
  ran: string[];
}

/** What a template's finding says around the hook's own message. */
const templateWording = /^the Pods of this \S+( \w+ be denied)?: | \(could not read what they get from: [\w, ]+\)$/g;

/** A message without what differs between replicas. The Pod that is made from a template has its workload's name. */
function sharedText(message: string, { metadata, spec }: AnyObject, subject: Subject): string {
  const text = message
    .replace(templateWording, '')
    .replaceAll(metadata.name, subject.name)
    .replace(/kube-api-access-\w{5}/g, 'kube-api-access');
  return spec?.nodeName ? text.replaceAll(spec.nodeName, '') : text;
}

export class Duplicates {
  readonly #stored: string[];
  readonly #seen: Set<string>;
  readonly #templateHooks: Set<string>;

  /** `stored` holds a digest for each workload and each of its findings so far, and is added to. */
  constructor(stored: string[], templateHooks: string[]) {
    this.#stored = stored;
    this.#seen = new Set(stored);
    this.#templateHooks = new Set(templateHooks);
  }

  #isNew(key: string): boolean {
    if (this.#seen.has(key)) return false;
    this.#seen.add(key);
    this.#stored.push(key);
    return true;
  }

  /** Workloads must come before their Pods, so that a finding that both have is the template's. */
  verdictsOf({ object, ran, ofTemplate, findings }: Reviewed, subject: Subject): Verdicts {
    const isReplica = subject.kind !== object.kind;
    const { uid: _uid, ...about } = subject;
    const foundIn = isReplica ? { foundIn: { kind: object.kind, name: object.metadata.name } } : {};
    const identity = [groupKind(subject), subject.namespace, subject.name];
    const occurrences = new Map<string, number>();
    const fresh = new Map<string, AuditFinding>();
    for (const finding of findings) {
      const { hook, verdict, failed, message } = finding;
      const isOfTemplate = ofTemplate.includes(hook);
      const seenAs = isOfTemplate ? 'Pod' : object.kind;
      // A fingerprint is published, and a password in an exception could be guessed against it.
      const text = JSON.stringify([seenAs, hook, verdict, failed || sharedText(message, object, subject)]);
      // Two containers may get the same message. Their fields cannot tell them apart, as a sidecar shifts the indexes.
      occurrences.set(text, (occurrences.get(text) ?? 0) + 1);
      const fingerprint = digestJson([identity, text, occurrences.get(text)]);
      const mayRepeat = isReplica || isOfTemplate;
      if (!mayRepeat || this.#isNew(fingerprint)) fresh.set(fingerprint, { ...about, ...foundIn, ...finding });
    }
    const hasTemplate = ran.some((hook) => ofTemplate.includes(hook));
    const templateKey = isReplica || hasTemplate ? digestJson(identity) : '';
    const repeatsTemplate = (hook: string): boolean =>
      this.#seen.has(templateKey) &&
      (ofTemplate.includes(hook) || (object.kind === 'Pod' && this.#templateHooks.has(hook)));
    const verdicts = {
      subject,
      findings: fresh,
      flagged: findings.map(({ hook }) => hook),
      ran: isReplica ? ran.filter((hook) => !repeatsTemplate(hook)) : ran,
    };
    if (hasTemplate) this.#isNew(templateKey);
    return verdicts;
  }
}
