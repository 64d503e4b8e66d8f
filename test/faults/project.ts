/** A project that uses every function, in several revisions, and the changes that others make to its cluster. */
import { ConfigMap, Secret } from '../../lib/kube/kinds.ts';
import { configMap, crd, deployment } from '../support/objects.ts';

export const secretValue = 'planted-hunter2-value';
export const Application = { apiVersion: 'app.k8s.io/v1beta1', kind: 'Application' };
export const gear = (name, version) => ({ apiVersion: `${name}.example/${version}`, kind: 'Gear' });

export const exceptionText = 'cannot sign in with';

export const secret = (name, namespace, labels = {}, value = secretValue) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace, labels },
  stringData: { password: value },
});

const hooks = (name, finalizer) => `
  import { convert, deny, mutate, onStartup, validate, watch } from 'podless';
  import { ConfigMap, Secret, Service } from 'podless/kinds';
  const namespace = '${name}';

  // Either read, taken for empty, would let a Service through.
  const guard = { namespaces: [namespace], reads: [ConfigMap], timeoutSeconds: 2 };
  export const frozenByName = validate(Service, { ...guard, labels: { by: 'get' } }, async ({ kube }) =>
    (await kube.get(ConfigMap, { name: 'freeze', namespace })) && deny('frozen'));
  export const frozenByLabel = validate(Service, { ...guard, labels: { by: 'list' } }, async ({ kube }) =>
    (await kube.list(ConfigMap, { namespace, labels: { freeze: 'yes' } })).map(() => deny('frozen')));
  export const careless = validate(Secret, { namespaces: [namespace], mode: 'warn' }, ({ object }) =>
    deny('cannot use ' + atob(object.data.password)));

  // A failed read must not let a Service through unstamped, and neither the value nor the error may reach a user.
  const readsPlanted = { namespaces: [namespace], reads: [{ ...Secret, namespace, name: 'planted' }], timeoutSeconds: 2 };
  const planted = async (kube) => atob((await kube.get(Secret, { name: 'planted', namespace })).data.password);
  export const stamp = mutate(Service, { ...readsPlanted, labels: { by: 'stamp' } }, async ({ object, kube }) => {
    const value = await planted(kube);
    console.log('stamping with', value);
    object.metadata.labels.stamped = String(value.length);
  });
  export const leaky = validate(Service, { ...readsPlanted, labels: { by: 'leak' } }, async ({ kube }) => {
    throw new Error('${exceptionText} ' + (await planted(kube)));
  });

  export const gearV2 = convert(${JSON.stringify(gear(name, 'v1'))}, ${JSON.stringify(gear(name, 'v2'))}, {
    up: ({ spec }) => ({ spec: { teeth: spec.size } }),
    down: ({ spec }) => ({ spec: { size: spec.teeth } }),
  });

  // A write to a Gear wakes events, which then runs every hook.
  export const turned = watch(${JSON.stringify(gear(name, 'v1'))}, { namespaces: [namespace] }, () => {});

  export const started = onStartup(({ log }) => log.info('started'));
  const watched = { namespaces: [namespace], labels: { watched: 'yes' }, finalizer: ${finalizer} };
  export const mirror = watch(Secret, { ...watched, writes: [ConfigMap] }, async ({ type, object, kube, log }) => {
    log.info(type, { object });
    const { name, uid, labels } = object.metadata;
    const metadata = { name: 'mirror-' + name, namespace };
    if (type === 'Deleted') await kube.delete(ConfigMap, metadata);
    else await kube.apply({ ...ConfigMap, metadata, data: { uid, step: labels.step } });
  });`;

/** The ConfigMaps of one revision. Some come, some go, and some change. */
export const settingsAt = (name, revision, random) =>
  Array.from({ length: 12 }, (_, index) => `setting-${index}`)
    .filter((setting) => setting === 'setting-0' || random(setting) < 0.7)
    .map((setting) => configMap(setting, name, { value: random(setting) < 0.5 ? 'same' : `of-${revision}` }));

export function projectAt(name, revision, settings, finalizer) {
  const labels = { app: 'web' };
  const spec = { selector: { matchLabels: labels }, componentKinds: [{ group: 'apps', kind: 'Deployment' }] };
  return {
    'podless.yaml': { name, revision: `${revision}.0.0`, status: { namespaces: [name] } },
    'hooks/hooks.ts': hooks(name, finalizer),
    'crds/gear.yaml': crd('Gear', { group: `${name}.example`, versions: ['v1', 'v2'] }),
    'manifests/settings.yaml': settings,
    'manifests/app.yaml': [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
      secret('login', name, {}, `${secretValue}-${revision}`),
      deployment('web', name, { image: `web:${revision}` }, { labels }),
      { ...Application, metadata: { name: 'web', namespace: name }, spec },
      { ...gear(name, 'v2'), metadata: { name: 'big', namespace: name }, spec: { teeth: revision } },
    ],
  };
}

/** Creates, edits, deletes and re-creates watched Secrets, and damages one applied object. */
export async function changeCluster(client, namespace, random, step) {
  // The Gear or its converter may not be there yet.
  await client
    .patch(gear(namespace, 'v1'), { name: 'big', namespace }, { metadata: { labels: { step: String(step) } } })
    .catch(() => {});
  for (const name of ['a', 'b', 'c', 'd', 'e']) {
    const chance = random(`meddle ${name}`);
    if (chance < 0.4) await client.delete(Secret, { name, namespace });
    const isGoing = (await client.get(Secret, { name, namespace }))?.metadata.deletionTimestamp;
    if (chance > 0.25 && chance < 0.8 && !isGoing) {
      await client.apply(secret(name, namespace, { watched: 'yes', step: String(step) }), { force: true });
    }
  }
  const target = { name: 'setting-0', namespace };
  if (random('damage') < 0.5) await client.delete(ConfigMap, target);
  else if (await client.get(ConfigMap, target)) {
    await client.with({ fieldManager: 'kubectl-edit' }).patch(ConfigMap, target, { data: { value: 'edited' } });
  }
}
