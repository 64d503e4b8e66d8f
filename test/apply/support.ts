import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { applyPlan } from '../../lib/apply/apply.ts';
import { qualifiedName } from '../../lib/apply/changes.ts';
import { crdManifests, loadManifests } from '../../lib/apply/load/load.ts';
import { ensureStateNamespace } from '../../lib/kube/claim.ts';
import { readCrds } from '../../lib/kube/crd-files.ts';
import { loadDigestKey } from '../../lib/kube/digest-key.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, pod, uniqueName } from '../support/objects.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { testRun } from '../support/run.ts';

/** A cluster, and a proxy in front of it that is reset for each test. */
export function useProxiedCluster() {
  const both = { cluster: useCluster(), proxy: undefined };
  beforeAll(async () => {
    both.proxy = await startProxy(both.cluster);
  });
  beforeEach(() => both.proxy.reset());
  afterAll(() => both.proxy?.stop());
  return both;
}

/** A project with a namespace of its own, applied in this process through the proxy. */
export async function newProject({ cluster, proxy }, settings = {}) {
  const name = uniqueName('p');
  const directory = scratchFolder();
  const ns = await createNamespace(cluster.client);
  await ensureStateNamespace(cluster.client, name);
  await loadDigestKey(cluster.client, name);

  /** `manifests` is a list of objects, or files by their path. Left out, the last ones are applied again. */
  async function apply(manifests = undefined, { stop = undefined, dryRun = false, input = {}, ...more } = {}) {
    if (manifests) {
      rmSync(join(directory, 'manifests'), { recursive: true, force: true });
      writeFiles(join(directory, 'manifests'), Array.isArray(manifests) ? { 'all.yaml': manifests } : manifests);
    }
    const written = { name, apply: { ...settings, ...more } };
    const project = { directory, crds: readCrds(directory) };
    const { plan } = await loadManifests(project, testRun(proxy.client, written).settings);
    const run = testRun(proxy.client.with({ dryRun }), written);
    if (stop) run.deadline = run.deadline.until(stop);
    proxy.requests = [];
    const converter = { crdNames: [], answers: true };
    const crds = crdManifests(project);
    const result = await applyPlan(run, {
      plan,
      crds,
      builtInCrds: [],
      converter,
      healthHooks: [],
      ...input,
    });
    const notable = result.changes.filter(({ action }) => action !== 'unchanged');
    const lines = notable.map((change) => `${change.action} ${qualifiedName(change).replace(`${ns}/`, '')}`);
    return { ...result, lines, notable, records: run.records };
  }

  return { name, ns, directory, apply };
}

export const read = (cluster, { apiVersion, kind, metadata }) => cluster.client.get({ apiVersion, kind }, metadata);

/** A merge patch by another manager. */
export const patchAs = (cluster, fieldManager, { apiVersion, kind, metadata }, patch, subresource = undefined) =>
  cluster.client.with({ fieldManager }).patch({ apiVersion, kind }, { ...metadata, subresource }, patch);

export const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });

export const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });

export const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

export const secret = (name, ns, stringData) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: ns },
  stringData,
});

export const service = (name, ns, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, namespace: ns },
  spec: { ports: [{ port: 80 }], ...spec },
});

export const claim = (name, ns, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, namespace: ns },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
});

export const job = (name, ns, annotations = undefined, container = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name, namespace: ns, annotations },
  spec: { template: { spec: { ...pod(name, ns, container).spec, restartPolicy: 'Never' } } },
});

export const instance = (definition, name, ns, spec = {}, version = 'v1') => ({
  apiVersion: `${definition.spec.group}/${version}`,
  kind: definition.spec.names.kind,
  metadata: { name, namespace: ns },
  spec,
});

/** Does what the Job controller would. */
export async function endJob(cluster, object, outcome: 'Complete' | 'Failed') {
  const now = new Date().toISOString();
  const { minor } = await cluster.client.api.request({ path: '/version' });
  // Since Kubernetes 1.31, an interim condition comes first.
  const interim = outcome === 'Complete' ? 'SuccessCriteriaMet' : 'FailureTarget';
  const types = Number.parseInt(minor, 10) > 30 ? [interim, outcome] : [outcome];
  const conditions = types.map((type) => ({ type, status: 'True', reason: 'Tested' }));
  const status = { startTime: now, completionTime: outcome === 'Complete' ? now : undefined, conditions };
  return patchAs(cluster, 'job-controller', object, { status }, 'status');
}

export async function rollOut(cluster, object, replicas = 1) {
  const { generation } = (await read(cluster, object)).metadata;
  const counts = { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
  await patchAs(
    cluster,
    'deployment-controller',
    object,
    { status: { observedGeneration: generation, ...counts } },
    'status',
  );
}

/** The names that the requests wrote to, in order, without the inventory. */
export const writtenNames = (proxy) =>
  proxy
    .writes()
    .filter(({ url }) => !url.includes('/namespaces/podless-'))
    .map(({ url }) => url.split('?')[0].split('/').at(-1));

export const manyConfigMaps = (count, ns) =>
  Array.from({ length: count }, (_, index) => configMap(`map-${index}`, ns, { index: `${index}` }));

/** A webhook that fails closed. Nothing serves its Service, so it refuses every request that it matches. */
export const deadWebhook = (name, ns, resources, namespaces) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name },
  webhooks: [
    {
      name: `${name}.example.com`,
      clientConfig: { service: { name: 'guard', namespace: ns } },
      namespaceSelector: {
        matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }],
      },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources }],
      sideEffects: 'None',
      timeoutSeconds: 1,
      admissionReviewVersions: ['v1'],
    },
  ],
});

/** Resolves once admission refuses a new ConfigMap in the namespace. */
export const untilRefused = ({ client }, ns) =>
  expect
    .poll(() =>
      client
        .with({ dryRun: true })
        .create(configMap('probe', ns))
        .then(() => '', String),
    )
    .toMatch(/webhook|Policy/);
