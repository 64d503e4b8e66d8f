/** What a report holds. The Policy Working Group's PolicyReport and its successor, OpenReports, have the same fields. */
import { digestJson } from '../../core/digest.ts';
import { projectLabel } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { compareText } from '../../core/text.ts';
import type { AnyKind, AnyObject } from '../../kube/objects.ts';
import { type AuditFinding, type Draft, type Result, type Subject, shortened } from '../summary.ts';

export type ReportGroup = Exclude<Settings['audit']['reports'], 'off'>;

const kindsIn = (apiVersion: string, kind: string, plural: string): [AnyKind, AnyKind] => [
  { apiVersion, kind, plural, namespaced: true },
  { apiVersion, kind: `Cluster${kind}`, plural: `cluster${plural}`, namespaced: false },
];

/** For each API group, the namespaced kind and the cluster-scoped one. */
export const reportKinds: Record<ReportGroup, [AnyKind, AnyKind]> = {
  'wgpolicyk8s.io': kindsIn('wgpolicyk8s.io/v1alpha2', 'PolicyReport', 'policyreports'),
  'openreports.io': kindsIn('openreports.io/v1alpha1', 'Report', 'reports'),
};

/** A label with a digest of the resource, such as `v1/pods`, whose audit the report comes from. */
export const targetLabel = 'podless.dev/audited';
const omittedAnnotation = 'podless.dev/omitted-results';

export const labelsOf = (project: string): Record<string, string> => ({
  'app.kubernetes.io/managed-by': 'podless',
  [projectLabel]: project,
});

export const reportName = (project: string, target: string, { uid }: Subject): string =>
  `podless-${project}-${digestJson([target, uid], 20)}`;

function outcomeOf({ failed, softened, verdict }: AuditFinding): Result['result'] {
  if (failed) return 'error';
  if (softened === 'exception') return 'skip';
  return verdict === 'deny' ? 'fail' : 'warn';
}

export function resultOf(finding: AuditFinding): Result {
  const { hook, failed, message, field, url, foundIn } = shortened(finding);
  const properties = { field, url, foundIn: foundIn && `${foundIn.kind} ${foundIn.name}` };
  return {
    policy: hook,
    result: outcomeOf(finding),
    // The cause may quote what the report's readers must not see.
    message: failed ? "the hook failed; the audit function's log has the cause" : message,
    properties: field || url || foundIn ? properties : undefined,
  };
}

// The API server stores a character such as `<` as six, and etcd takes 1.5 MiB.
const maxResultBytes = 200_000;

/** Takes from each validator in turn, so that one with many findings cannot crowd out another. */
function withinLimit(results: Result[]): Result[] {
  const inTurn = [...Map.groupBy(results, ({ policy }) => policy).values()]
    .flatMap((own) => own.map((result, turn) => ({ result, turn })))
    .sort((a, b) => a.turn - b.turn);
  let bytes = 0;
  return inTurn.flatMap(({ result }) => {
    bytes += Buffer.byteLength(JSON.stringify(result));
    return bytes <= maxResultBytes ? result : [];
  });
}

/** Undefined if there is nothing to report. */
export function reportOf(
  { subject, ran, flagged, results: found }: Draft,
  kind: AnyKind,
  metadata: { name: string; labels: Record<string, string> },
): AnyObject | undefined {
  const passes = ran.filter((hook) => !flagged.includes(hook)).map((policy): Result => ({ policy, result: 'pass' }));
  const all = [...found, ...passes];
  if (all.length === 0) return undefined;
  const summary = { pass: 0, fail: 0, warn: 0, error: 0, skip: 0 };
  for (const { result } of all) summary[result]++;
  const shared = {
    source: 'podless',
    category: metadata.labels[projectLabel],
    timestamp: { seconds: Math.floor(Date.now() / 1000), nanos: 0 },
  };
  const results = withinLimit(all.map((each) => ({ ...each, ...shared, scored: each.result !== 'warn' })));
  const { namespace, uid = '', ...owner } = subject;
  const omitted = all.length - results.length;
  return {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: {
      ...metadata,
      namespace,
      annotations: omitted > 0 ? { [omittedAnnotation]: String(omitted) } : undefined,
      ownerReferences: [{ ...owner, uid }],
    },
    scope: subject,
    summary,
    results: results.sort((a, b) => compareText(a.policy, b.policy)),
  };
}

/** Equal for reports that say the same. It is taken from the content, so that an edited report is put right. */
export const contentDigest = ({ metadata, scope, summary, results }: AnyObject): string =>
  digestJson([
    metadata.ownerReferences,
    scope,
    summary,
    results?.map((result: object) => ({ ...result, timestamp: undefined })),
  ]);
