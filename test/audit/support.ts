import { audit } from '../../lib/audit/audit.ts';
import { reportKinds } from '../../lib/audit/reports/index.ts';
import { auditStore } from '../../lib/audit/summary.ts';
import { eventually } from '../../lib/rbac/install.ts';
import { hooksIn } from '../../lib/testing/fixture.ts';
import { crd, createNamespace, uniqueName } from '../support/objects.ts';
import { testRun } from '../support/run.ts';

/** Audits for a project of its own. Each call of the result is one run, which `signal` ends early. */
export async function auditor(client, defaultHooks) {
  const name = uniqueName('audit');
  await createNamespace(client, `podless-${name}`);
  const once = async ({ signal, hooks = defaultHooks, settings } = {}) => {
    const run = testRun(client, { name, ...settings });
    const { failures } = await audit(
      { ...run, deadline: signal ? run.deadline.until(signal) : run.deadline },
      hooks ? hooksIn(hooks, 'validate') : [],
    );
    const findings = run.records.filter((record) => record.audit);
    return { failures, findings, records: run.records, metrics: run.metrics, state: await auditStore(run).load() };
  };
  return Object.assign(once, { project: name, head: { name: 'audit', namespace: `podless-${name}` } });
}

export async function installCrd(client, definition) {
  await client.create(definition);
  const { group, names, versions } = definition.spec;
  const kind = { apiVersion: `${group}/${versions[0].name}`, kind: names.kind };
  await eventually(client, () => client.list(kind).catch(() => undefined));
}

const text = { type: 'string' };
const integer = { type: 'integer' };
const record = (fields, required = []) => ({ type: 'object', properties: fields, required });
const outcomes = ['pass', 'fail', 'warn', 'error', 'skip'];

/** The fields that podless uses. Like the published CRDs, it drops any other. */
const openAPIV3Schema = record({
  scope: record({ apiVersion: text, kind: text, namespace: text, name: text, uid: text }),
  summary: record(Object.fromEntries(outcomes.map((outcome) => [outcome, integer]))),
  results: {
    type: 'array',
    items: record(
      {
        ...{ policy: text, source: text, category: text, message: text, scored: { type: 'boolean' } },
        result: { ...text, enum: outcomes },
        properties: { type: 'object', additionalProperties: text },
        timestamp: record({ seconds: integer, nanos: integer }, ['seconds', 'nanos']),
      },
      ['policy'],
    ),
  },
});

export const reportCrds = (group = 'wgpolicyk8s.io') =>
  reportKinds[group].map(({ apiVersion, kind, namespaced }) => {
    const definition = crd(kind, { group, scope: namespaced ? 'Namespaced' : 'Cluster' });
    definition.spec.versions = [
      { name: apiVersion.split('/')[1], served: true, storage: true, schema: { openAPIV3Schema } },
    ];
    return definition;
  });

export const installReportCrds = (client, group = undefined) =>
  Promise.all(reportCrds(group).map((definition) => installCrd(client, definition)));

export const PolicyReport = { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport' };
export const ClusterPolicyReport = { ...PolicyReport, kind: 'ClusterPolicyReport' };

export const reportsOf = (client, project, kind = PolicyReport) =>
  client.list(kind, { labels: { 'podless.dev/project': project } });

/** A sorted line for each result. */
export const resultsIn = (reports) =>
  reports
    .flatMap(({ scope, results }) =>
      results.map(
        ({ policy, result, message }) =>
          `${scope.kind} ${scope.name}: ${policy} ${result}${message ? `: ${message}` : ''}`,
      ),
    )
    .sort();
