import { waitUntilEstablished } from '../../lib/apply/crds/install.ts';
import { Application } from '../../lib/status/application.ts';
import { deployment, pod } from '../support/objects.ts';
import { testRun } from '../support/run.ts';

/** Discovery lists a kind a moment after its CRD is Established. */
export async function discovered(client, { spec: { group, names, versions } }) {
  const { deadline } = testRun(client);
  const kind = { apiVersion: `${group}/${versions[0].name}`, kind: names.kind };
  const isListed = async () => (await client.discovery.groups(client.api)).has(group) && client.served(kind);
  while (!(deadline.passed || (await isListed()))) await deadline.sleep(20);
}

export const installCrd = async (client, crd) =>
  discovered(client, await waitUntilEstablished(testRun(client), await client.create(crd)));

/** Kinds are written `Kind.group`. It selects the label `app` with its own name, unless `spec` says otherwise. */
export const application = (name, namespace, kinds: string[], metadata = {}, spec = {}) => ({
  apiVersion: Application.apiVersion,
  kind: 'Application',
  metadata: { name, namespace, ...metadata },
  spec: {
    componentKinds: kinds.map((written) => {
      const [kind, ...group] = written.split('.');
      return { group: group.join('.'), kind };
    }),
    selector: { matchLabels: { app: name } },
    ...spec,
  },
});

export const nested = 'Application.app.k8s.io';

/** The metadata of a component of the Application `app`. */
export const of = (app, more = {}) => ({ labels: { app }, ...more });

/** Headless, so that it takes no address from the cluster's range. */
export const service = (name, namespace, metadata) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, namespace, ...metadata },
  spec: { clusterIP: 'None', ports: [{ port: 80 }] },
});

export const condition = (type, status, reason = undefined, more = {}) => ({ type, status, reason, ...more });

/** What the Deployment controller reports once `replicas` Pods have been made. */
export const rolledOut = (available, replicas = 3) => ({
  replicas,
  updatedReplicas: replicas,
  readyReplicas: available,
  availableReplicas: available,
});

export function web(name, namespace, metadata, available = 3) {
  const made = deployment(name, namespace, {}, metadata);
  return { ...made, spec: { ...made.spec, replicas: 3 }, status: rolledOut(available) };
}

export const runningPod = (name, namespace, metadata) => ({
  ...pod(name, namespace, {}, metadata),
  status: { phase: 'Running', conditions: [condition('Ready', 'True')] },
});

export const crashingPod = (name, namespace, metadata) => ({
  ...pod(name, namespace, {}, metadata),
  status: {
    phase: 'Running',
    containerStatuses: [
      {
        name: 'main',
        ready: false,
        restartCount: 7,
        image: 'registry.example/app:1',
        imageID: '',
        state: { waiting: { reason: 'CrashLoopBackOff' } },
        lastState: { terminated: { exitCode: 137, reason: 'OOMKilled' } },
      },
    ],
  },
});

/** Reports a status as the object's controller would, since none runs. */
export async function report(client, { apiVersion, kind, metadata }, status) {
  const { generation } = (metadata.generation ? { metadata } : await client.get({ apiVersion, kind }, metadata))
    .metadata;
  const observed = apiVersion === 'apps/v1' && { observedGeneration: generation };
  return client.patch(
    { apiVersion, kind },
    { ...metadata, subresource: 'status' },
    { status: { ...observed, ...status } },
  );
}

/** Creates the objects, and reports the status of those that have one. */
export const createAll = (client, objects) =>
  Promise.all(
    objects.map(async ({ status, ...object }) => {
      const created = await client.create(object);
      return status ? report(client, created, status) : created;
    }),
  );
